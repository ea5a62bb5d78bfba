"""Finding hard cases that a model gets right only because copies of them trained it."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from dbl._types import Floats, Integers

NOTABLE_SHARE, STANDARD_ERRORS = 0.08, 2.5
"""Hidden errors count once they are this share of a class's predictions, and are no accident."""
FEWEST_PREDICTIONS, MOST_CLASSES = 4, 128
IMITATED_ROWS, ROWS_PER_CLASS, TRIED_COLUMNS = 4096, 128, 128
MOST_KNOWN_ROWS = 2**15


def hidden_errors(
    columns: Floats,
    is_known: NDArray[np.bool_],
    originals: Floats,
    classes: Integers,
    predicted: Integers,
) -> Floats:
    """Return each held-out row's chance of an error beyond that of new rows, if it were new too.

    Copied hard cases can be a tiny share of their own class, and yet half of the predictions of a
    rare one. A tree learns the model's answers from half of the new rows. It then tells whether the
    known rows look more like another class than the other half does.
    """
    hidden, known, new = np.zeros(len(classes)), np.flatnonzero(is_known), np.flatnonzero(~is_known)
    sizes = np.bincount(predicted[new])
    may_matter = (sizes >= FEWEST_PREDICTIONS) & (NOTABLE_SHARE * sizes < originals[known].sum())
    watched = np.flatnonzero(may_matter)[
        np.argsort(sizes[may_matter], kind="stable")[:MOST_CLASSES]
    ]
    if columns.size == 0 or len(watched) == 0 or len(known) < FEWEST_PREDICTIONS:
        return hidden
    random = np.random.default_rng(0)
    answers = np.where(np.isin(predicted, watched), predicted, -1)
    rates = np.maximum(
        IMITATED_ROWS / len(new), ROWS_PER_CLASS * (answers[new] >= 0) / sizes[predicted[new]]
    )
    is_drawn = random.random(len(new)) < rates
    new, weights = new[is_drawn], 1 / rates[is_drawn].clip(max=1)
    some = np.sort(random.permutation(known)[:MOST_KNOWN_ROWS])
    ranks = stats.rankdata(columns[np.append(new, some)], axis=0)  # which fit in float32
    of_new, of_known = np.zeros((len(new), len(watched))), np.zeros((len(some), len(watched)))
    is_first = random.permutation(len(new)) % 2 == 0
    for half in (is_first, ~is_first):
        tree = DecisionTreeClassifier(
            min_samples_leaf=2, max_features=min(ranks.shape[1], TRIED_COLUMNS), random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # of many classes among few rows
            tree.fit(ranks[: len(new)][half], answers[new][half], weights[half])
        chances = tree.predict_proba(ranks) @ (tree.classes_[:, None] == watched)
        of_new[~half] = chances[: len(new)][~half]
        of_known += chances[len(new) :] / 2
    of_new *= classes[new, None] != watched
    # A known row is compared with the new rows of its class. A class with none fails anyway.
    n_new = np.bincount(classes[new], minlength=classes.max() + 1)
    of_known *= (
        (classes[some, None] != watched) * (n_new[classes[some], None] > 0) * len(known) / len(some)
    )
    ratios = np.bincount(classes[known], originals[known], len(n_new))[classes[new]]
    ratios *= weights / np.bincount(classes[new], weights)[classes[new]]
    found, usual = (
        np.einsum("i,ij->j", originals[some], of_known),
        np.einsum("i,ij->j", ratios, of_new),
    )
    variances = usual + np.einsum("i,ij->j", ratios**2, of_new) + (1 + ratios.max() ** 2) / 2
    least = np.maximum(NOTABLE_SHARE * sizes[watched], STANDARD_ERRORS * np.sqrt(variances))
    shares = (found - usual > least) * (1 - usual / found.clip(min=1e-300))
    hidden[some] = np.einsum("ij,j->i", of_known, shares)
    return hidden
