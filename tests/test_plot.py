import io
import runpy
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_rgb
from samples import blobs
from scipy import stats

import dbl

NAMES = np.array(["$x$", "<b>", "_a$\\nope$\0"], dtype=object)


def texts_in_svg(ax):
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.BytesIO(), format="svg")
    return {
        own.text
        for own in ElementTree.fromstring(file.getvalue()).iter()
        if own.tag.endswith("text")
    }


@pytest.mark.parametrize("saturated", [False, True])
def test_pixels_have_the_colours_of_their_predictions(saturated):
    X, y = blobs(classes=2, columns=2)
    model, own = dbl.KNRClassifier(random_state=0).fit(X, y), plt.subplots()[1]
    limits = ((0, 4), (-1, 1))
    assert (
        dbl.plot.decision_regions(
            model, X, y, saturated=saturated, limits=limits, resolution=2, ax=own
        )
        is own
    )
    centres = [[1, -0.5], [3, -0.5], [1, 0.5], [3, 0.5]]
    chances = np.eye(2)[model.predict(centres)] if saturated else model.predict_proba(centres)
    expected = 0.35 + 0.65 * chances @ [to_rgb("C0"), to_rgb("C1")]
    np.testing.assert_allclose(own.images[0].get_array().reshape(4, 3), expected)
    assert (own.get_xlim(), own.get_ylim()) == limits


def test_a_learned_parliament_is_drawn_in_the_users_units():
    X, _ = blobs(classes=2, columns=2)
    model = dbl.KNRRegressor(random_state=0).fit(X * [1e9, 1], np.sin(X).sum(axis=1))
    seats = dbl.plot.decision_regions(model, resolution=3).collections[0].get_offsets()
    np.testing.assert_allclose(model.transform(seats.data), model.representatives_, atol=1e-4)


def test_names_stay_text():
    X, y = blobs(columns=2)
    model = dbl.KNRClassifier().fit(pd.DataFrame(X, columns=["$a$", "<i>"]), NAMES[y])
    shown = {"$x$", "<b>", "_a$\\nope$\\x00"}
    assert texts_in_svg(dbl.plot.decision_regions(model, resolution=3)) >= {*shown, "$a$", "<i>"}
    assert texts_in_svg(dbl.plot.bounds(model.certify_classes())) >= shown


def test_a_notebook_shows_a_certificate_as_text():
    class Reader(HTMLParser):
        def read(self, shown):
            self.tags, self.pieces = set(), []
            self.feed(shown._repr_html_())
            return self

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)

        def handle_data(self, data):
            self.pieces.append(data)

    model = dbl.KNRClassifier(parliament="random").fit(*blobs())
    certificate = replace(model.certify(), label="<b>$x$", assumptions=("<script>",))
    page = Reader().read(certificate)
    assert page.tags.isdisjoint({"b", "script"})
    assert all(piece == "$" or "$" not in piece for piece in page.pieces)
    assert "".join("".join(page.pieces).split()) == "".join(
        str(certificate).replace("\n- ", "").split()
    )
    assert set(Reader().read(model.certify_all()).pieces) >= model.certify_all().keys()


def test_margins_are_drawn_with_their_errors_and_their_bound():
    profile = dbl.MarginProfile([0.5] * 9000 + [0.01, 0, -0.2] * 10)
    right, wrong = dbl.plot.margin_histogram(profile).containers
    assert (sum(right.datavalues), sum(wrong.datavalues)) == (9010, 20)
    flips, bound = dbl.plot.projection_profile(profile, delta=0.1).lines[:2]
    np.testing.assert_array_equal(flips.get_ydata(), profile.flip_rate(flips.get_xdata()))
    assert bound.get_ydata().min() == profile.certify(0.1, "projection").bound < 0.2
    assert (
        len(dbl.plot.projection_profile(dbl.MarginProfile.from_distribution(stats.norm())).lines)
        == 1
    )


def test_curves_show_each_fits_figures():
    (X, y), (tests, truth) = blobs(), blobs(seed=1)
    model = dbl.KNRRegressor(parliament="random", random_state=0)
    lines = dbl.plot.certificate_curve(
        model, X, y, tests, truth, n_representatives=[30, 9], tolerance=0.5
    ).lines
    own = model.set_params(n_representatives=30).fit(X, y).certify(tolerance=0.5)
    expected = [own.bound, own.empirical, np.mean(abs(model.predict(tests) - truth) > 0.5)]
    assert [line.get_ydata()[1] for line in lines] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: dbl.plot.decision_regions(dbl.KNRClassifier().fit(*blobs())), "two columns"),
        (
            lambda: dbl.plot.decision_regions(dbl.KNRRegressor().fit(np.eye(2), np.eye(2))),
            "one output",
        ),
        (lambda: dbl.plot.bounds([0.1]), "certificates"),
        (lambda: dbl.plot.certificate_curve(dbl.KNRClassifier(), *blobs()), "either"),
        (
            lambda: dbl.plot.certificate_curve(dbl.KNRClassifier(), *blobs(), n_rows=[301]),
            "300 rows",
        ),
    ],
)
def test_bad_requests(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


@pytest.mark.slow
def test_the_example_draws_the_figures_that_the_manual_shows(tmp_path, monkeypatch):
    root = Path(__file__).parent.parent
    monkeypatch.syspath_prepend(root / "examples")
    runpy.run_path(str(root / "examples" / "figures.py"))["main"](tmp_path)
    from_benchmarks = {"sizes.png"}  # which needs their data
    assert {own.name for own in tmp_path.iterdir()} | from_benchmarks == {
        own.name for own in root.glob("docs/images/*")
    }
