"""Sufficient subsets of tables, and their clusters."""

import itertools
import pickle
import time
import tracemalloc
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVR
from support import classifier, encoder, hidden, people, plain_subsets

import whyso
from whyso.games.backward import Games
from whyso.games.sufficient import collect
from whyso.methods import distances

A = np.random.default_rng(0).normal(size=(400, 9))
Y = A[:, :6].sum(axis=1) + A[:, 0] * A[:, 1] > 1
X, SCORE = people()


def members(row):
    return [one.positions.tolist() for one in row]


def total(rows):
    return np.asarray(rows, float).sum(axis=1)


@pytest.mark.parametrize(
    ("model", "backend"),
    [
        (
            MLPClassifier(hidden_layer_sizes=(12, 10), learning_rate_init=0.01, max_iter=20, random_state=0),
            "dense",
        ),
        (LogisticRegression(), "linear"),
        (HistGradientBoostingClassifier(max_iter=30), "trees"),
        (xgboost.XGBClassifier(n_estimators=30, n_jobs=1), "trees"),
        (lightgbm.LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1), "trees"),
        (RandomForestClassifier(8, random_state=0), "trees"),  # eighths are exact, so its many ties are too
    ],
)
def test_every_back_end_finds_the_plain_procedures_subsets(model, backend):
    model.fit(A, Y)

    def f(rows):
        return model.predict_proba(rows)[:, 1]

    expected = [plain_subsets(f, 0.75, x, A.mean(axis=0)) for x in A[:25]]
    assert max(map(len, expected)) > 1
    for form, name in ((model, backend), (hidden(model.predict_proba), "opaque")):
        options = {"background": A, "threshold": 0.75, "output": 1}
        result = whyso.sufficient_subsets(form, A[:25], **options)
        assert result.backend == name
        for x, row, plain in zip(A, result, expected, strict=False):
            assert members(row) == [one[0] for one in plain]
            for one, (_, _, values) in zip(row, plain, strict=True):
                np.testing.assert_allclose(one.curve, values, atol=1e-6)
                assert one.value == pytest.approx(
                    f(np.where(one.mask, x, A.mean(axis=0))[None])[0], abs=1e-12
                )
        i = int(np.argmax(list(map(len, expected))))
        assert members(whyso.sufficient_subsets(form, A[i], **options)[0]) == members(result[i])


@given(st.integers(0, 10_000), st.sampled_from([1, 2, 0.5]), st.sampled_from([0, 1e4]))
def test_a_lying_shortcut_never_gives_an_insufficient_or_prunable_set(seed, step, overhead):
    rng, powers = np.random.default_rng(seed), 2 ** np.arange(6)
    worth = rng.random((3, 64))
    worth[:, 0] = 0
    lies = worth + rng.uniform(-0.2, 0.2, worth.shape)
    games = Games(
        lambda g, kept: worth[g, kept @ powers],
        lambda g, kept: lies[g[:, None], (kept @ powers)[:, None] & ~powers],
        slack=0.2,
        overhead=lambda: overhead,
    )
    for g, found in enumerate(
        collect(games, np.full(3, 0.4), np.ones((3, 6), bool), faster="", step=step, prune=True)
    ):
        assert bool(found) == (worth[g, -1] >= 0.4)
        everyone = [j for one in found for j in one.members]
        assert len(everyone) == len(set(everyone))
        for one in found:
            number = powers[one.members].sum()
            assert one.worth == worth[g, number] >= 0.4
            assert (worth[g, number - powers[one.members]] < 0.4).all()


@given(st.integers(0, 10_000))
def test_looking_ahead_changes_nothing(seed):
    worth, powers = np.random.default_rng(seed).integers(0, 5, (2, 256)).astype(float), 2 ** np.arange(8)
    worth[:, 0] = -1

    def orders(overhead):
        games = Games(lambda g, kept: worth[g, kept @ powers], overhead=lambda: overhead)
        found = collect(games, np.zeros(2), np.arange(8) < [[8], [5]], faster="")
        return [(one.order.tolist(), one.values.tolist()) for own in found for one in own]

    assert orders(1e6) == orders(0)


def test_percentiles_and_low_answers():
    result = whyso.sufficient_subsets(total, A[:60], background=A, percentile=10, at_most=True)
    threshold = np.percentile(total(A), 10)
    assert result.checks["threshold"].item() == pytest.approx(threshold)
    expected = [plain_subsets(lambda rows: -total(rows), -threshold, x, A.mean(axis=0)) for x in A[:60]]
    assert [members(row) for row in result] == [[one[0] for one in row] for row in expected]
    assert 0 < len(result.to_frame()) == (result.to_frame()["value"] <= threshold).sum()


def test_each_class_gets_its_subsets_with_means_and_modes_for_the_rest():
    model = classifier()
    result = whyso.sufficient_subsets(model, X[:40], background=X, threshold=0.9, output=["low", "high"])
    fill = result.fill.iloc[0]
    assert (fill["age"], fill["rating"]) == pytest.approx((X["age"].mean(), X["rating"].mean()))
    assert (fill["city"], fill["plan"]) == (X["city"].mode()[0], X["plan"].mode()[0])
    assert set(result.to_frame()["output"]) == {"low", "high"}
    for i, row in enumerate(result):
        for one in row:
            alone = result.fill.assign(**{name: X[name][i : i + 1].array for name in one.features})
            assert model.predict_proba(alone)[0, list(model.classes_).index(one.output)] == pytest.approx(
                one.value
            )


def test_numbers_that_are_codes_or_must_stay_whole_get_no_fraction():
    frame = X[["rating"]].assign(other=np.arange(len(X)) % 2)
    coded = make_pipeline(OneHotEncoder(), Ridge()).fit(frame, frame["rating"])
    result = whyso.sufficient_subsets(coded, frame, background=frame[frame["rating"] < 4], threshold=4.5)
    assert result.fill["rating"].item() == frame["rating"][frame["rating"] < 4].mode()[0]
    result = whyso.sufficient_subsets(
        lambda f: np.arange(6)[f["rating"]], frame, background=frame, threshold=5
    )
    assert result.fill["rating"].item() == round(frame["rating"].mean())
    assert "rounded" in result.notes[0]
    nullable = whyso.sufficient_subsets(
        total, frame.astype("Int64"), background=frame.astype("Int64"), threshold=5
    )
    assert nullable.fill["rating"].item() == pytest.approx(frame["rating"].mean())


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lightgbm.LGBMClassifier(verbose=-1, n_estimators=3), {"categorical_feature": [0]}),
        (xgboost.XGBClassifier(n_estimators=3, feature_types=["c"], enable_categorical=True), {}),
        (CalibratedClassifierCV(make_pipeline(OneHotEncoder(), LogisticRegression())), {}),
    ],
)
def test_whole_numbers_that_the_model_takes_for_categories_get_their_mode(model, options):
    codes = np.array([[10], [10], [20], [70]] * 30)
    model.fit(codes, codes[:, 0] == 20, **options)
    assert (
        whyso.sufficient_subsets(model, codes, background=codes, threshold=0.5, output=True).fill.iloc[0, 0]
        == 10
    )


@pytest.mark.parametrize("last", [Ridge(), SVR()])
@pytest.mark.parametrize("codes", ["mean", "zero", "uniform"])
def test_codes_hide_a_category_behind_its_encoder(codes, last):
    model = make_pipeline(encoder(sparse_output=False), last).fit(X, SCORE)
    result = whyso.sufficient_subsets(model, X[list(X)[::-1]][:30], background=X, threshold=1.5, codes=codes)
    encoded, owners = (
        model[0].transform(X),
        np.array(["age", "rating", "income", "age"] + ["city"] * 4 + ["plan"] * 2),
    )
    mask = model[0].transform(result.fill)[0]
    mask[4:] = {"mean": encoded[:, 4:].mean(axis=0), "zero": 0, "uniform": [1 / 3] * 3 + [0, 0.5, 0.5]}[codes]
    assert result.masked[0, 0] == pytest.approx(last.predict(mask[None])[0])
    assert result.counts()["feature"].isin(["city", "plan"]).any()
    for row, own in zip(encoded, result, strict=False):
        for one in own:
            assert one.value == pytest.approx(
                last.predict(np.where(np.isin(owners, one.features), row, mask)[None])[0]
            )


def test_groups_of_one_hot_columns():
    rows = np.array([[1, 0, 0, 2], [0, 1, 0, 0]])
    options = {"background": rows, "threshold": 4.5, "groups": {"kind": [0, 1, 2]}, "codes": "uniform"}
    result = whyso.sufficient_subsets(lambda r: r @ [6, 3, 0, 0.5], rows, **options)
    assert result.masked[0, 0] == pytest.approx(3.5)
    assert [(one.features, one.mask.tolist()) for one in result[0]] == [(["kind"], [True, True, True, False])]


def test_hot_deck_averages_over_real_rows():
    model = LogisticRegression().fit(A, Y)
    result = whyso.sufficient_subsets(model, A[:10], background=A, threshold=0.7, output=True, fill="sample")
    donors = result.fill.to_numpy()
    assert len(donors) == 32 == (donors[:, None] == A).all(axis=2).sum()

    def f(rows):
        return [model.predict_proba(np.where(np.isnan(row), donors, row))[:, 1].mean() for row in rows]

    assert any(result.found)
    assert [members(row) for row in result] == [
        [s[0] for s in plain_subsets(f, 0.7, x, np.nan)] for x in A[:10]
    ]


def test_the_checks_on_the_mask():
    def checked(level, threshold):
        background = np.vstack([A, np.full((401, 9), level)])
        result = whyso.sufficient_subsets(
            total, A + 3, background=background, threshold=threshold, fill="mode"
        )
        return result.checks[["far", "uninformative"]].iloc[0].tolist(), " ".join(result.notes)

    assert checked(0, 10) == ([True, True], "")
    assert checked(-1, 10)[0] == [True, False]
    assert "mask itself tells" in checked(-1, 10)[1]
    assert "near the threshold" in checked(1, 9.5)[1]
    with pytest.warns(UserWarning, match="already reaches the threshold"):
        assert not any(whyso.sufficient_subsets(total, A, background=A, threshold=-1).found)


def test_gradient_and_exact_search_agree_on_a_linear_module():
    module = torch.nn.Linear(9, 3).double()
    options = {"background": A, "threshold": 0.4, "max_subsets": 3}
    exact = whyso.sufficient_subsets(module, A[:20], **options)
    guided = whyso.sufficient_subsets(module, A[:20], search="gradient", step=1, **options)
    assert any(exact.found)
    assert [members(row) for row in guided] == [members(row) for row in exact]
    assert module.weight.grad is None
    assert module.training


@pytest.mark.parametrize("ending", [[], [torch.nn.Softmax(1)], [torch.nn.LogSoftmax(1)]])
def test_a_modules_probability_is_one_softmax(ending):
    layer = torch.nn.Linear(9, 3).double()
    result = whyso.sufficient_subsets(
        torch.nn.Sequential(layer, *ending), A, background=A, threshold=0.7, scale="probability"
    )
    np.testing.assert_allclose(result.prediction, layer(torch.tensor(A)).softmax(1).detach())


def test_a_probability_that_is_picked_out_is_not_squashed_again():
    class Picked(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows).softmax(1)[:, 1].clamp(max=1).float(), rows

    module = Picked(9, 2).double()
    result = whyso.sufficient_subsets(module, A, background=A, threshold=0.9, scale="probability")
    np.testing.assert_allclose(result.prediction[:, 0], module(torch.tensor(A))[0].detach())


def test_ten_thousand_features_stay_within_memory():
    x = np.arange(10_000.0) + 1
    tracemalloc.start()
    with whyso.configure(memory_mb=32):
        result = whyso.sufficient_subsets(
            total, x, background=0 * x, threshold=19_999, step=0.5, max_subsets=1
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert members(result[0]) == [[9999, 9998]]
    assert peak < 64 * 2**20


def test_a_search_of_hours_says_so_first():
    def slow(rows):
        time.sleep(0.01 * len(rows))
        return total(rows)

    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(UserWarning, match=r"about \d+ hours.*search='gradient'"),
    ):
        whyso.sufficient_subsets(slow, np.ones(2000), background=np.zeros(2000), threshold=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": None}, "either threshold"),
        ({"percentile": 90}, "either threshold"),
        ({"threshold": 2}, "is a probability"),
        ({"threshold": None, "percentile": 0.9}, "0 to 100"),
        ({"background": None}, "training rows"),
        ({"fill": "median"}, "no fill"),
        ({"background_size": 5}, "fill='sample'"),
        ({"codes": "mean"}, "needs a pipeline"),
        ({"search": "gradient"}, "needs a torch module"),
        ({"step": 1.5}, "step must be"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(whyso.InputError, match=message):
        whyso.sufficient_subsets(
            LogisticRegression().fit(A, Y), A[:20], **{"background": A, "threshold": 0.9} | options
        )


def test_distances_by_their_definitions():
    rng = np.random.default_rng(0)
    masks = rng.random((5, 6, 9)) < 0.2
    points, sets = [np.argwhere(mask) for mask in masks], [frozenset(np.flatnonzero(mask)) for mask in masks]
    energy, jaccard = (
        distances.energy([np.packbits(m).tobytes() for m in masks], (6, 9)),
        distances.jaccard(sets),
    )
    for i, j in itertools.product(range(5), repeat=2):
        a, b = points[i], points[j]
        assert energy[i, j] ** 2 == pytest.approx(
            2 * cdist(a, b).mean() - cdist(a, a).mean() - cdist(b, b).mean(), abs=1e-5
        )
        assert jaccard[i, j] == pytest.approx(1 - len(sets[i] & sets[j]) / len(sets[i] | sets[j]))
    assert distances.levenshtein(["G·GT", "GGT", "AG"])[0].tolist() == [0, 1, 3]


def two_rules():
    """Each row has five or six features of one of two blocks."""
    rng = np.random.default_rng(0)
    rows = np.repeat(np.eye(2), 6, axis=1)[rng.integers(2, size=120)] * rng.uniform(1, 1.2, (120, 12))
    return pd.DataFrame(rows, columns=list("abcdefuvwxyz")), {"background": np.zeros(12), "threshold": 5}


def test_the_default_radius_finds_planted_patterns():
    rows, options = two_rules()
    clusters = whyso.cluster_subsets(whyso.sufficient_subsets(total, rows, **options))
    assert clusters.table["cluster"].tolist() == [1, 2]
    assert pd.crosstab(clusters.members["cluster"], rows["a"] > 0).gt(0).sum().tolist() == [1, 1]
    assert "high" in clusters.table["typical"][0]


def test_a_clusters_label_keeps_a_name_with_brackets_whole():
    rows = pd.DataFrame({"pay (net); old": [1.0] * 6, "b": 0.0})
    subsets = whyso.sufficient_subsets(total, rows, background=[0, 0], threshold=1)
    ax = whyso.plot(whyso.cluster_subsets(subsets)).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["pay (net); old high"]


def test_a_contrast_shows_the_rule_that_one_model_lacks():
    rows, options = two_rules()
    both, one = (
        whyso.sufficient_subsets(f, rows, **options) for f in (total, lambda r: total(r.iloc[:, :6]))
    )
    contrast, first = (
        whyso.contrast_subsets({"both": both[10:], "one": one[10:]}),
        (rows["a"][10:] > 0).mean(),
    )
    assert sorted(contrast.table["share of one"]) == [0, 0.5]
    np.testing.assert_allclose(contrast.transfer().astype(float), [[1, first], [1, 1]])
    whyso.save(contrast, "contrast.whyso")
    whyso.report(whyso.load("contrast.whyso"), "contrast.html")
    with pytest.raises(whyso.InputError, match="same inputs"):
        whyso.contrast_subsets({"both": both[:50], "one": one[50:100]})
    with pytest.raises(whyso.InputError, match="without their model"):
        whyso.contrast_subsets({"both": both, "one": pickle.loads(pickle.dumps(one))})
