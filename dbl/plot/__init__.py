"""Pictures of models, explanations, margins and certificates. They need the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from dbl.plot._certificates import bounds, certificate_curve
from dbl.plot._explanations import explanation
from dbl.plot._margins import margin_histogram, projection_profile
from dbl.plot._regions import decision_regions

__all__ = [
    "bounds",
    "certificate_curve",
    "decision_regions",
    "explanation",
    "margin_histogram",
    "projection_profile",
]
