"""Bounds on true risk. They are functions of counts and arrays, and import no estimator."""

from dbl.bounds import published
from dbl.bounds._certificate import Certificate, Certificates, ClassCertificates, ScoreCertificate
from dbl.bounds._constraints import MetricCover, factored_average, trace_norm_average
from dbl.bounds._fresh import holdout
from dbl.bounds._leave_one_out import leave_one_out_slack
from dbl.bounds._margins import flip_chance, margin_bound, projection_bound, vc_bound
from dbl.bounds._rademacher import empirical_cover, massart, massart_centred, rademacher_risk
from dbl.bounds._tails import clopper_pearson, hoeffding, kl_inverse, occam, pac_bayes, rows_needed
from dbl.bounds._votes import (
    counting_average,
    covering_average,
    monte_carlo_average,
    projection_size_average,
    variance_average,
)

__all__ = [
    "Certificate",
    "Certificates",
    "ClassCertificates",
    "MetricCover",
    "ScoreCertificate",
    "clopper_pearson",
    "counting_average",
    "covering_average",
    "empirical_cover",
    "factored_average",
    "flip_chance",
    "hoeffding",
    "holdout",
    "kl_inverse",
    "leave_one_out_slack",
    "margin_bound",
    "massart",
    "massart_centred",
    "monte_carlo_average",
    "occam",
    "pac_bayes",
    "projection_bound",
    "projection_size_average",
    "published",
    "rademacher_risk",
    "rows_needed",
    "trace_norm_average",
    "variance_average",
    "vc_bound",
]
