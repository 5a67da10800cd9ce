from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import classifier, people

import whyso

X, _ = people()


@cache
def results(width):
    names = [
        f"How often in the last two weeks have you felt that $things$ were going badly? Item {j}"
        for j in range(width)
    ]
    data = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (200, width)), columns=names)
    y = pd.qcut(data.iloc[:, :3].sum(axis=1), 3, labels=False)
    model = LogisticRegression(max_iter=2000).fit(data, y)
    shap = whyso.shap(model, data[:40], background=data)
    return {
        "shap": shap,
        "row": shap[0],
        "pairs": whyso.shap_interactions(DecisionTreeClassifier().fit(data, y), data, background="cover"),
        "lime": whyso.lime(model, data[:1], background=data),
        "ale": whyso.ale(model, data, features=[*names, tuple(names[:2])]),
        "importance": whyso.permutation_importance(model, data, y),
    }


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("width", [3, 150])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[("shap", kind) for kind in ("beeswarm", "bar", "dependence", "heatmap")],
        *[("row", kind) for kind in ("waterfall", "bar", "beeswarm")],
        *[("lime", "waterfall"), ("ale", "curves"), ("ale", "heatmap")],
        *[("pairs", "heatmap"), ("pairs", "bar"), ("importance", "bar"), ("importance", "heatmap")],
    ],
)
def test_long_names_fit_and_do_not_overlap(name, kind, width):
    figure = whyso.plot(results(width)[name], kind=kind)
    figure.draw_without_rendering()
    inked = figure.get_tightbbox()
    assert inked.x0 >= -0.02 and inked.x1 <= figure.get_figwidth() + 0.02
    assert inked.y0 >= -0.02 and inked.y1 <= figure.get_figheight() + 0.02
    labels = [label for label in figure.axes[0].get_yticklabels() if "Item" in label.get_text()]
    assert len({label.get_text() for label in labels}) == len(labels)
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(labels))
    assert figure.axes[0].get_window_extent().width > 200


def test_a_waterfall_leads_from_the_base_to_the_prediction():
    row = results(150)["row"]
    bars = whyso.plot(row, output=1, top=5).axes[0].patches
    assert len(bars) == 6
    assert bars[-1].get_x() == pytest.approx(row.base[1])
    assert bars[0].get_x() + bars[0].get_width() == pytest.approx(row.prediction[1])
    assert abs(bars[0].get_width()) == pytest.approx(np.abs(row.values[:, 1]).max())


def test_a_curve_is_drawn_on_the_users_axes():
    ax = Figure().add_subplot()
    effects = whyso.pdp(classifier(), X)
    assert whyso.plot(effects, ax=ax, feature="age", output="low") is ax.figure
    np.testing.assert_array_equal(
        ax.lines[0].get_xydata(), np.c_[effects["age"].grid, effects["age"].values[:, 1]]
    )
    assert ax.get_xticklabels()[-1].get_text() == "missing"


def test_top_limits_the_figures_of_subsets():
    rows = np.ones((9, 6))
    found = whyso.sufficient_subsets(lambda X: X.sum(axis=1), rows, background=0 * rows, threshold=5)
    assert "in 3 inputs" in whyso.plot(found, kind="curve", top=3).axes[0].get_title("left")
    assert len(whyso.plot(found[0], top=2).axes[0].get_yticks()) == 2


@pytest.mark.parametrize("feature", list(X))
def test_dependence_has_a_dot_for_every_row(feature):
    ax = whyso.plot(whyso.shap(classifier(), X[:60], background=X[:9]), feature=feature).axes[0]
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 60


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("shap", {"kind": "waterfall"}, "one row"),
        ("shap", {"kind": "beeswarn"}, "Did you mean 'beeswarm'"),
        ("importance", {"output": 1}, "output has no meaning"),
        ("ale", {"output": 7}, "no output 7"),
        ("ale", {"feature": "any", "top": 2}, "top has no meaning"),
        ("ale", {"ax": Figure().add_subplot(), "top": 2}, "one feature's curve"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(whyso.InputError, match=message):
        whyso.plot(results(3)[name], **options)
