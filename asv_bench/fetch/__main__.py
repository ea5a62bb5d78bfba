"""Download and rebuild the data sets that the folder lacks:  python -m fetch [NAME ...]"""

import gzip
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.datasets import FOLDER, TABLES, WINDOWS

from . import frames, graphs, sequences, texts, vectors

FILES: dict[str, Callable[[], Any]] = {
    **{f"{name}.csv.gz": getattr(frames, name) for name in TABLES},
    "letter.npz": vectors.letter,
    "shuttle.npz": vectors.shuttle,
    "fashion_mnist.npz": vectors.fashion_mnist,
    "omniglot.npz": vectors.omniglot,
    "city_country.npz": vectors.city_country,
    "sarcos_small.npz": vectors.sarcos_small,
    "protein_casp.npz": vectors.protein_casp,
    "mol_bbbp.npz": partial(vectors.molecules, "originals/BBBP.csv", "smiles", "p_np"),
    "mol_bace.npz": partial(vectors.molecules, "originals/bace.csv", "mol", "Class"),
    "mol_lipophilicity.npz": partial(
        vectors.molecules, "latest/Lipophilicity.csv", "smiles", "exp"
    ),
    "place_names.npz": sequences.place_names,
    "dna_splice.npz": sequences.dna_splice,
    "rrna16s.npz": sequences.rrna16s,
    "digit_contours.npz": sequences.digit_contours,
    **{
        f"{name}.npz": partial(sequences.ucr, name[4:])
        for name in [*WINDOWS, "ucr_ElectricDevices"]
    },
    "uea_JapaneseVowels.npz": sequences.japanese_vowels,
    "clinc150.npz": texts.clinc150,
    "banking77.npz": texts.banking77,
    "movie_reviews.jsonl.gz": texts.movie_reviews,
    "spelling_their_there.jsonl.gz": partial(texts.spelling, "their", "there"),
    "spelling_then_than.jsonl.gz": partial(texts.spelling, "then", "than"),
    "cora.npz": partial(graphs.planetoid, "cora"),
    "pubmed.npz": partial(graphs.planetoid, "pubmed"),
}


def save(content: Any, path: Path) -> None:
    """The file appears only when it is whole."""
    unfinished = path.with_name(f"unfinished-{path.name}")
    if path.name.endswith(".npz"):
        np.savez_compressed(unfinished, **content)
    elif path.name.endswith(".csv.gz"):
        content.to_csv(unfinished, index=False)
    else:
        unfinished.write_bytes(gzip.compress("\n".join(map(json.dumps, content)).encode()))
    unfinished.replace(path)


def main(names: list[str]) -> None:
    files = {file.split(".")[0]: file for file in FILES}
    if unknown := set(names) - files.keys():
        sys.exit(f"There is no data set {', '.join(unknown)}. Choose from {', '.join(files)}.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in names or files:
        path = FOLDER / files[name]
        try:
            if not path.exists():
                save(FILES[path.name](), path)
            print(path)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"{name} could not be downloaded: {error}", file=sys.stderr)
            failed.append(name)
    if failed:
        sys.exit(f"The benchmarks will skip {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
