import decimal
from dataclasses import replace

import numpy as np

import dbl
from dbl import Certificate

CERTIFICATE = Certificate(0.123401, 0.1, 0.05, 1500, "zero_one", "holdout", ("Rows are fresh.",))


def printed(certificate):
    return " ".join(str(certificate).split())


def test_it_reads_as_plain_words():
    assert printed(CERTIFICATE) == (
        "With 95% confidence, the model's true error rate (the chance that predict is wrong on a "
        "new row) is at most 12.35%. Measured: 10% on 1,500 rows, by the holdout method. This "
        "assumes that: - Rows are fresh."
    )


def test_the_confidence_is_not_rounded_up():
    assert "With 99.9999999999999999% " in printed(replace(CERTIFICATE, delta=1e-18))
    assert "With 90% " in printed(replace(CERTIFICATE, delta=0.1))


def test_it_names_the_floor_and_the_groups():
    text = printed(replace(CERTIFICATE, loss="log", floor=0.01, unit="groups"))
    assert "raised to at least 0.01), averaged within a new group, is at most 0.1235." in text


def test_the_users_decimal_context_does_not_round_the_claim_down():
    with decimal.localcontext(prec=2):
        assert "19.49%" in str(Certificate(0.19485, 0.1, 0.05, 100, "zero_one", "holdout", ()))


def test_every_classifiers_certificate_says_what_the_number_means(random):
    X, y = random.standard_normal((2000, 3)), np.arange(2000) < 100
    for model in [
        dbl.KNRClassifier(random_state=0).fit(X, y),
        dbl.KNRClassifier(parliament=[[0, 0, 0]], holdout=0).fit(X, y),
        dbl.KNNClassifier().fit(X, y),
        dbl.Certified(dbl.Winnow()).fit(X, y),
        dbl.MarginProfile.from_model([1, 1, 1], X, y),
        dbl.dask.fit(dbl.KNRClassifier(parliament="random", random_state=0), X, y, sample_size=99),
    ]:
        text = printed(model.certify(1e-4))
        assert "commonest class errs on 5% of rows, so this bound does not show" in text
        assert "Resampling or augmentation" in text
    assert "errs on 50% of rows. This" in printed(replace(CERTIFICATE, baseline=0.5))


def test_the_certificates_of_classes_print_as_a_table(random):
    X, y = random.standard_normal((300, 2)), np.array(["<b>", "$a long name for a class$"] * 150)
    each = dbl.KNRClassifier(random_state=0).fit(X, y).certify_classes(0.1)
    header, *lines = str(each).splitlines()
    assert header.split() == ["Class", "Bound", "Measured", "Counted", "Holds"]
    for line, (label, certificate) in zip(lines, each.items(), strict=False):
        assert line.startswith(label)
        assert line[: header.index("Bound") + 5].endswith(certificate._shown_bound())
    assert lines[-1].endswith("all hold at once, at delta = 0.1.")
    assert "&lt;b&gt;" in each._repr_html_()
    assert "<b>" not in each._repr_html_()
