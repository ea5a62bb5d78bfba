"""Sentences with their embeddings, and the texts of the margin benchmarks."""

import io
import json
import re
import zipfile
from typing import Any

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from .sources import from_github
from .splits import Arrays, split, split_rows

ENCODER = "Xenova/all-MiniLM-L6-v2"

Records = list[dict[str, str]]


def embed(sentences: list[str]) -> Any:
    """Return the mean over each sentence's tokens, at unit length."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
    session, means = InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx")), []
    for encoded in tokenizer.encode_batch(sentences, padding=None):
        ids = np.array([encoded.ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        means.append(session.run(None, inputs)[0][0].mean(axis=0))
    return normalize(means).astype(np.float16)


def clinc150() -> Arrays:
    parts = json.loads(from_github("clinc/oos-eval", "data/data_full.json"))
    sentences, intents = map(list, zip(*parts["train"], *parts["test"], strict=True))
    strangers = [sentence for sentence, _ in parts["oos_test"]]
    arrays = split(embed(sentences), intents, len(parts["train"]), text=sentences)
    return arrays | {"X_out": embed(strangers), "text_out": np.array(strangers)}


def banking77() -> Arrays:
    train, test = (
        pd.read_csv(io.BytesIO(from_github("PolyAI-LDN/task-specific-datasets", path)))
        for path in ("banking_data/train.csv", "banking_data/test.csv")
    )
    frame = pd.concat([train, test])
    sentences = frame.text.tolist()
    return split(embed(sentences), frame.category, len(train), text=sentences)


def _documents(corpus: str, pattern: str) -> list[tuple[str, str, str]]:
    """Return the name, the text and the split of each file whose name matches."""
    file = io.BytesIO(from_github("nltk/nltk_data", f"packages/corpora/{corpus}.zip"))
    with zipfile.ZipFile(file) as archive:
        names = sorted(name for name in archive.namelist() if re.search(pattern, name))
        return [
            (names[row], archive.read(names[row]).decode("latin-1"), part)
            for part, rows in split_rows(len(names), None).items()
            for row in rows
        ]


def movie_reviews() -> Records:
    documents = _documents("movie_reviews", r"/(pos|neg)/.*txt$")
    return [
        {"text": text, "label": name.split("/")[-2], "split": part}
        for name, text, part in documents
    ]


def spelling(*choices: str) -> Records:
    """Each use of one of the words in the Brown Corpus, with the rest of its sentence."""
    records = []
    for _, text, part in _documents("brown", r"/c[a-r]\d\d$"):
        for line in text.splitlines():
            words = [tagged.rpartition("/")[0] for tagged in line.split()]
            for place, word in enumerate(map(str.lower, words)):
                if word in choices:
                    left, right = " ".join(words[:place]), " ".join(words[place + 1 :])
                    records.append({"left": left, "right": right, "label": word, "split": part})
    return [records[row] for row in np.random.default_rng(0).permutation(len(records))]
