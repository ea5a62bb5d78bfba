"""Bounds on true risk. They are pure functions of counts and arrays, and know no estimator."""

from dbl.bounds._certificate import Certificate
from dbl.bounds._tails import clopper_pearson, kl_inverse

__all__ = ["Certificate", "clopper_pearson", "kl_inverse"]
