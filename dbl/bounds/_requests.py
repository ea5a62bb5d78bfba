"""What a user may ask to have certified, and the assumptions that several certificates state."""

import math

from dbl._inputs.settings import is_auto, read_length, read_option, read_probability


def independence(unit: str) -> str:
    return (
        f"The {unit} are independent draws from the distribution that new {unit} come from. "
        "Resampling or augmentation before the fit, such as SMOTE, undersampling or jittered "
        "copies, voids this; put those inside dbl.Certified."
    )


def radius_assumption(radius: float) -> str:
    return f"No target, seen or unseen, is farther than {radius!r} from zero."


def read_class_request(loss: str, floor: float | None) -> float | None:
    """Check a classifier's loss, and return the floor on probabilities that the log loss needs."""
    read_option(loss, "loss", ("zero_one", "absolute", "brier", "log"))
    if (loss == "log") != (floor is not None):
        raise ValueError(
            "floor goes with loss='log', and only with it: the log loss has no bound unless "
            "small probabilities are raised to a floor, such as floor=0.001"
        )
    return None if floor is None else read_probability(floor, "floor")


def read_target_request(
    loss: str, default: str, tolerance: float | None, radius: float | None
) -> tuple[str, float]:
    """Return the loss, which may be "tolerance", and the tolerance or the radius."""
    read_option(loss, "loss", ("auto", "squared", "absolute"))
    if radius is not None and tolerance is None:
        return default if is_auto(loss) else loss, read_length(radius, "radius")
    if tolerance is None or radius is not None or not is_auto(loss):
        raise ValueError(
            "an unbounded loss has no certificate. Pass either tolerance=t, for the chance of "
            "being off by more than t, or radius=B, for the squared or the absolute loss when "
            "no target is ever farther than B from zero"
        )
    return "tolerance", read_length(tolerance, "tolerance")


def require_within(radius: float, longest_target: float, reach: float, loss: str) -> float:
    """Refuse targets beyond the radius, and return the loss of a miss by ``reach``."""
    if longest_target > radius * (1 + 1e-12):
        raise ValueError(
            f"radius is {radius!r}, but y has a target of length {longest_target:.6g}; "
            "every target that can ever occur must lie within the radius of zero"
        )
    worst = reach * reach if loss == "squared" else reach
    if not 1e-300 < worst < math.inf:
        raise ValueError(f"the {loss} loss at radius={radius!r} is beyond float64; rescale y")
    return worst
