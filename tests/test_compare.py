"""`whyso.compare` against closed forms, plain loops and captum."""

import copy
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import build
from PIL import Image
from scipy.stats import spearmanr, ttest_rel
from sklearn.linear_model import LinearRegression
from support import classifier, people
from test_contract import assert_identical
from test_inputs import TEXTS, bag_of_words, text_game, transformer

import whyso
from whyso import neural
from whyso.quality.curves import infidelity

close = np.testing.assert_allclose
X, SCORE = people()
A = np.random.default_rng(0).normal(size=(40, 6))


def of(result, measure, method):
    return result.measures[measure][result.methods.index(method)]


@given(st.integers(0, 10**6), st.integers(2, 10))
def test_a_sum_has_its_areas_in_closed_form(seed, count):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(3, count)), rng.normal(size=count)
    terms = rows * weights
    methods = {"true": terms, "scaled": 7 * terms, "negated": -terms}
    result = whyso.compare(lambda B: B @ weights, rows, background=np.zeros(count), methods=methods)
    gain = np.sort(terms) @ ((np.arange(count) + 0.5) / count - 0.5)
    for name, sign in (("true", 1), ("scaled", 1), ("negated", -1)):
        close([of(result, "deletion", name), of(result, "insertion", name)], [sign * gain] * 2, atol=1e-9)
        close(of(result, "area", name), 2 * sign * gain, atol=1e-9)
        close(of(result, "infidelity", name), sign < 0, atol=1e-9)
    assert result.methods == ["true", "scaled", "negated"]
    close(result.agreement.to_numpy()[0], [1, 1, -1])
    assert result.to_frame()[["conservation", "stability", "seconds"]].isna().all(axis=None)


def test_infidelity_is_captums_over_the_mean_squared_loss():
    from captum.metrics import infidelity as theirs

    model, rows, _ = build("gelu", 1)
    values = neural.input_x_gradient(model, rows, output=0).values[..., 0]
    hidden = torch.rand(50, 6) < 0.5
    with torch.no_grad():
        lost = (model(rows) - model(rows * ~hidden))[:, 0].numpy()
    expected = theirs(
        model, lambda _: (hidden.double(), rows * ~hidden), rows, torch.tensor(values), target=0,
        n_perturb_samples=50, normalize=True,
    )  # fmt: skip
    close(infidelity(values, hidden.numpy(), lost, 1.0), expected.numpy() / np.mean(lost**2), 1e-6)


def test_ranks_are_paired_t_tests():
    rng, terms = np.random.default_rng(2), A * np.arange(6)
    methods = {
        f"noise {k}": terms + size * rng.normal(size=A.shape) for k, size in enumerate([0, 2.5, 2.5, 12])
    }
    result = whyso.compare(lambda B: B @ np.arange(6), A, background=0 * A[0], methods=methods)
    for by, sign in (("area", 1), ("infidelity", -1)):
        table, own = result.ranking(by), dict(zip(result.methods, sign * result.measures[by], strict=True))
        for name, row in table.iterrows():
            tests = [ttest_rel(other, own[name]) for key, other in own.items() if key != name]
            assert row["rank"] == 1 + sum(test.pvalue < 0.05 and test.statistic > 0 for test in tests)
            close(row["stderr"], pd.Series(own[name]).sem())
            close(row["behind stderr"], pd.Series(own[table.index[0]] - own[name]).sem())
        assert table["rank"].tolist() == [1, 2, 2, 4]


def test_noise_does_not_lift_a_worse_method_above_a_better_one():
    result = whyso.compare(lambda B: B[:, 0], A[:4], background=A, methods=dict.fromkeys("abc", A[:4]))
    areas = np.array([[1.0, 1.1, 1.2, 1.3], [0.9, 1.0, 1.1, 1.21], [3.0, -3.0, 2.0, -2.0]])
    assert replace(result, measures={"area": areas}).ranking()["rank"].tolist() == [1, 2, 2]


def test_a_table_network_gets_every_method_and_each_row_its_own_measures():
    model = classifier()
    before = model.predict_proba(X)
    result = whyso.compare(model, X[:6], background=X[:40], budget=300)
    table = result.to_frame()
    assert {"shap", "lime", "deeplift", "lrp", "gradient"} < set(result.methods)
    assert result.explained == model.predict(X[:6]).tolist()
    assert table["rank"]["shap"] == 1
    close(table["conservation"]["shap"], 1)
    assert table["conservation"]["input_x_gradient"] < 0.9
    assert table.loc[["lime", "gradient", "occlusion"], "conservation"].isna().all()
    assert table["infidelity"].isna().tolist() == [name == "gradient" for name in result.methods]
    assert table["stability"]["shap"] > 0.99 > 0.7 > table["randomisation"]["shap"]
    close(model.predict_proba(X), before, 0)
    alone = whyso.compare(model, X[4:5], background=X[:40], budget=300, methods=["lime", "shap"])
    for measure in result.measures:
        for name in alone.methods:
            close(of(alone, measure, name)[0], of(result, measure, name)[4], atol=1e-9)
    assert "One input" in alone.notes[-1]


def test_checks_catch_noise_and_a_method_that_ignores_the_model():
    model, images, _ = build("cnn", 8)
    state, draws = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    methods = {
        "edges": lambda model, X: (X - X.roll(1, 3)).abs(),
        "noise": lambda model, X, seed: np.random.default_rng(seed).random(X.shape),
        "deeplift": "deeplift",
    }
    table = whyso.compare(model.train(), images, methods=methods, groups=2, background="zero").to_frame()
    close(table["randomisation"]["edges"], 1)
    assert abs(table["randomisation"]["deeplift"]) < 0.5
    assert min(table["stability"][["edges", "deeplift"]]) > 0.9 > 0.4 > table["stability"]["noise"]
    assert table["rank"].to_dict() == {"deeplift": 1, "edges": 2, "noise": 2}
    assert all(torch.equal(one, state[name]) for name, one in model.state_dict().items())
    assert model.training
    assert torch.equal(draws, torch.get_rng_state())


def test_an_images_curve_is_that_of_a_plain_loop():
    model, images, _ = build("cnn", 2)
    result = whyso.compare(model, images, groups=np.arange(64).reshape(8, 8) % 10, checks=[], budget=200)
    assert {"grad_cam", "smoothgrad", "guided_backprop", "lrp", "lime"} < set(result.methods)
    image, k = images[1], result.methods.index("deeplift")
    mean = image.mean((1, 2), keepdim=True)
    values = neural.deeplift(model, images[1:], background=mean.ravel()).values[0, ..., 0].sum(axis=0)
    parts = result.views[1].segments
    order = np.argsort(-np.bincount(parts.ravel(), values.ravel()))
    masks = torch.tensor(np.array([np.isin(parts, order[:n]) for n in range(11)]))[:, None]
    with torch.no_grad():
        sides = [torch.where(side, mean, image) for side in (masks, ~masks)]
        close(result.curves[k, 1], [model(side)[:, result.explained[1]] for side in sides])
    close(result.agreements[0, k, 1], spearmanr(result.values[0, 1], result.values[k, 1]).statistic)


def test_a_transformers_curves_are_those_of_the_model():
    model, tokenizer = transformer()
    methods = ["shap", "lrp", "attention", partial(neural.chefer, kind="relevance")]
    result = whyso.compare(model, TEXTS, tokenizer=tokenizer, output="yes", methods=methods)
    worth, k = text_game(0, "mask"), result.methods.index("shap")
    order = np.argsort(-result.values[k, 0])
    between = [worth(order[:n]) - worth(order[n:]) for n in range(8)]
    close(of(result, "area", "shap")[0], np.trapezoid(between) / 7, atol=1e-9)
    assert np.isnan(of(result, "infidelity", "attention")).all()
    assert np.isnan(result.measures["stability"]).tolist() == [[False, True]] * 4  # two words are too few
    assert result.disagreements()["shap"][0] == result.names(0)[order[0]]
    dropped = whyso.compare(model, TEXTS, tokenizer=tokenizer, background="drop", checks=[])
    assert {"shap", "rollout"} < set(dropped.methods)
    assert "Left out occlusion" in dropped.notes[0]


def pictures():
    cells = np.random.default_rng(0).integers(0, 256, (3, 12, 12, 3), np.uint8)

    def model(batch):
        return np.array([np.asarray(one.convert("L"))[:4].mean() for one in batch])

    return whyso.compare(model, list(map(Image.fromarray, cells)), groups=4, budget=200)


@pytest.mark.parametrize(
    "make",
    [
        pictures,
        lambda: whyso.compare(
            bag_of_words(), ["a $good$ film, fine", "bad dull plot", "good", ""], budget=200
        ),
        lambda: whyso.compare(lambda B: B[:, 0] * B[:, 1], A[:3], background=A, groups=[[0, 2]], budget=200),
    ],
)
def test_every_kind_is_drawn_reported_and_stored(make):
    result = make()
    assert result.to_frame()["area"].min() > 0
    assert result.to_frame()["stability"]["shap"] > 0.9
    whyso.report(result, "page.html")
    page = Path("page.html").read_text()
    assert (page.count("<img"), page.count("<td>shap</td>")) == (4, 1)
    whyso.save(result, "result.whyso")
    assert_identical(whyso.load("result.whyso"), result)


def test_stability_is_missing_where_nothing_can_vary():
    whole = (A > 0).astype(int)
    result = whyso.compare(LinearRegression().fit(whole, A[:, 0]), whole[:4], background=whole, budget=200)
    assert result.to_frame()["stability"].isna().to_dict() == {"shap": True, "lime": False}
    assert "randomisation" not in result.measures


def test_ready_values_are_matched_by_name():
    rows = pd.DataFrame(A[:, :3], columns=["a", "b", "c"])
    model = LinearRegression().fit(rows, rows @ [3, -2, 1])
    turned = rows[["c", "a", "b"]][:4]
    ready = whyso.shap(model, turned, background=rows)
    frame = pd.DataFrame(ready.values[..., 0], columns=turned.columns)
    methods = {"shap": "shap", "attribution": ready, "frame": frame}
    result = whyso.compare(model, rows[:4], background=rows, methods=methods, checks=[])
    close(result.values, np.broadcast_to(frame[["a", "b", "c"]], (3, 4, 3)), atol=1e-12)


def test_tables_need_no_torch():
    script = """
import sys
import numpy as np, whyso
from sklearn.linear_model import LinearRegression
A = np.random.default_rng(0).normal(size=(50, 3))
model = LinearRegression().fit(A, A[:, 0])
whyso.compare(model, A[:2], background=A), whyso.counterfactuals(model, A[:2], background=A, wanted=(1, 2))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"background": None}, "training rows"),
        ({"methods": ["shapp"]}, "Did you mean 'shap'"),
        ({"methods": []}, "must list"),
        ({"methods": ["shap", "shap"]}, "name of its own"),
        ({"methods": ["deeplift"]}, "takes a torch module"),
        ({"methods": {"mine": A[:3]}}, "for 2 inputs, not 3 rows"),
        ({"methods": {"mine": A[:2, :5]}}, "each of its 6 parts"),
        ({"methods": {"mine": A[:2] * np.nan}}, "finite"),
        ({"methods": {"mine": A[:2]}, "budget": 300}, "budget is for shap and lime"),
        ({"checks": ["randomisation"]}, "needs a torch module"),
        ({"checks": ["stable"]}, "Did you mean 'stability'"),
        ({"model": LinearRegression().fit(A, A[:, :2])}, "Name it with output="),
        (
            {"model": lambda B: B, "output": 0, "methods": {"one": partial(whyso.shap, output=1)}},
            "explains 1",
        ),
    ],
)
def test_bad_arguments_name_their_cause(options, message):
    with pytest.raises(whyso.WhysoError, match=message):
        whyso.compare(**{"model": lambda B: B[:, 0], "X": A[:2], "background": A} | options)
