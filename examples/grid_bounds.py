"""Slides 64 to 70 of Cousins and Upfal: a bound tightens as it looks more closely at the votes."""

import numpy as np

import dbl

CENTRES = np.array([[x + 0.5, y + 0.5] for x in range(6) for y in range(5)])


def five_classes() -> tuple[np.ndarray, np.ndarray]:
    """They overlap, and leave some cells empty and some with a stray vote."""
    random = np.random.default_rng(0)
    y = random.integers(5, size=100)
    return random.normal(np.array([[1, 1], [1.5, 4], [3, 2.5], [5, 1], [4.5, 4]])[y], 0.7), y


def main() -> None:
    X, y = five_classes()
    votes = np.zeros((30, 5))
    np.add.at(votes, (dbl.Index(CENTRES).query(X, 1)[1][:, 0], y), 1)
    for method in ["counting", "projection_size", "covering"]:
        average = getattr(dbl.bounds, f"{method}_average")(votes)
        print(f"{method:<16} Rademacher average at most {average:.3f}")


if __name__ == "__main__":
    main()
