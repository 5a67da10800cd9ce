import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import partial_dependence
from support import classifier, people

import whyso

X, _ = people()
PARTS = {
    "age": lambda c: np.sin(c.fillna(1.0) / 10),
    "rating": lambda c: (c - 2.0) ** 2,
    "city": lambda c: c.map({"Oslo": 0, "Lima": 2, "Pune": 5}).fillna(-3),
    "plan": lambda c: (c == "paid") * 1.5,
    "income": np.log,
}


def additive(batch):
    return sum(part(batch[name]) for name, part in PARTS.items())


@pytest.mark.parametrize("method", [whyso.ale, whyso.pdp])
@given(seed=st.integers(0, 999), rows=st.integers(30, 200), bins=st.integers(1, 25))
def test_an_additive_model_gives_back_its_parts(method, seed, rows, bins):
    data = people(rows, seed)[0]
    result = method(additive, data, bins=bins)
    for name, part in PARTS.items():
        curve = result[name]
        assert pd.Series(curve.grid).isin(data[name]).all()
        offset = curve.values[:, 0] - np.asarray(part(pd.Series(curve.grid)))
        np.testing.assert_allclose(offset, offset[0], atol=1e-9)
        assert curve.missing_count == data[name].isna().sum()
        if curve.missing_count:
            assert curve.missing[0] == pytest.approx(part(pd.Series([np.nan]))[0] + offset[0])
        if method is whyso.ale:
            assert curve.counts @ curve.values == pytest.approx(0, abs=1e-8)


def test_ale_by_its_definition():
    curve = whyso.ale(classifier(), X, features="income", bins=7)["income"]
    steps = []
    for k, (low, high) in enumerate(zip(curve.grid, curve.grid[1:], strict=False)):
        rows = X[X["income"].between(low, high, "right" if k else "both")]
        assert 42 <= len(rows) <= 44
        ends = [classifier().predict_proba(rows.assign(income=end)) for end in (low, high)]
        steps.append((ends[1] - ends[0]).mean(axis=0))
    np.testing.assert_allclose(np.diff(curve.values, axis=0), steps, atol=1e-12)


def test_ale_of_two_levels_is_the_mean_flip():
    curve = whyso.ale(classifier(), X)["plan"]
    ends = [classifier().predict_proba(X.assign(plan=level)).mean(axis=0) for level in curve.grid]
    np.testing.assert_allclose(curve.values[1] - curve.values[0], ends[1] - ends[0], atol=1e-12)


def test_a_rating_under_boosted_trees_rises():
    A = np.random.default_rng(0).integers(1, 11, size=(2000, 2))
    curve = whyso.ale(HistGradientBoostingRegressor().fit(A, A[:, 0]), A)[0]
    assert curve.grid.tolist() == list(range(1, 11))
    assert np.ptp(curve.values) == pytest.approx(9, abs=0.05)


def test_ale_stays_on_the_data():
    a = np.random.default_rng(0).random(2000)
    A = np.c_[a, a + 0.01]

    def model(Z):
        return Z[:, 0] + 100 * (np.abs(Z[:, 0] - Z[:, 1]) > 0.2)

    curve = whyso.ale(model, A)[0]
    np.testing.assert_allclose(np.diff(curve.values[:, 0]), np.diff(curve.grid))


@pytest.mark.parametrize("method", [whyso.ale, whyso.pdp])
@pytest.mark.parametrize("levels", [False, True])
def test_bands_match_the_spread_over_data_sets(method, levels):
    def curve(seed):
        rng = np.random.default_rng(seed)
        first = np.arange(400) % 5 if levels else np.linspace(0, 4, 400)
        return method(
            lambda Z: Z[:, 0] * Z[:, 1], np.c_[first + 1, rng.normal(size=400)], features=[0], bins=5
        )[0]

    curves = [curve(seed) for seed in range(150)]
    ratio = np.std([c.values for c in curves], axis=0) / np.mean([c.stderr for c in curves], axis=0)
    assert 0.8 < ratio.min() < ratio.max() < 1.2


@pytest.mark.parametrize("method", [whyso.ale, whyso.pdp])
def test_odd_columns(method):
    frame = pd.DataFrame({"constant": 3.0, "empty": np.nan, "gain": np.r_[np.zeros(950), np.arange(1, 51)]})
    frame["name"] = [f"n{i % 300}" for i in range(1000)]
    result = method(lambda Z: Z["constant"] + Z["gain"], frame)
    assert result["constant"].grid.tolist() == [3.0]
    assert (len(result["empty"].grid), result["empty"].missing_count) == (0, 1000)
    assert len(result["gain"].grid) > 15
    assert len(result["name"].grid) == 100
    assert "commonest" in result.notes[0]
    assert np.isfinite(result.to_frame()["effect"]).all()
    assert len(whyso.plot(result).axes) == 4


def test_nominal_levels_that_are_alike_are_neighbours():
    size = np.random.default_rng(0).random(600)
    frame = pd.DataFrame({"size": size, "word": np.array(list("cadb"))[(size * 4).astype(int)]})
    assert "".join(whyso.ale(lambda Z: Z["size"], frame)["word"].grid) in ("cadb", "bdac")


def test_a_pair_shows_the_interaction_alone():
    A = np.random.default_rng(0).random((20_000, 3))
    result = whyso.ale(lambda Z: Z[:, 0] * Z[:, 1] + np.exp(Z[:, 0]) + Z[:, 2], A, features=[(0, 1), (0, 2)])
    surface = result[0, 1]
    np.testing.assert_allclose(surface.values[..., 0], np.outer(*(g - 0.5 for g in surface.grid)), atol=0.02)
    np.testing.assert_allclose(result[0, 2].values, 0, atol=1e-10)
    np.testing.assert_array_equal(result["x1", "x0"].values[3, 5], surface.values[5, 3])


def test_pdp_and_ice_equal_scikit_learns():
    ours = whyso.pdp(classifier(), X, features=["income", ("income", "rating")], bins=4)
    grids = dict(zip(["income", "rating"], ours["income", "rating"].grid, strict=True))
    rows = X.astype({"rating": float})
    one = partial_dependence(classifier(), rows, ["income"], custom_values=grids, kind="both")
    np.testing.assert_allclose(ours["income"].values, one["average"].T, atol=1e-12)
    np.testing.assert_allclose(ours["income"].individual, one["individual"].transpose(1, 2, 0), atol=1e-12)
    two = partial_dependence(classifier(), rows, list(grids), custom_values=grids)
    np.testing.assert_allclose(ours["income", "rating"].values, two["average"].transpose(1, 2, 0), atol=1e-12)


@pytest.mark.parametrize("method", [whyso.ale, whyso.pdp])
def test_a_grid_of_ones_own(method):
    result = method(additive, X, grid={"rating": [0.5, 2.5, 5], "city": ["Pune", "Oslo"]})
    assert np.diff(result["rating"].values[:, 0]) == pytest.approx([-2, 8.75])
    assert np.diff(result["city"].values[:, 0]) == pytest.approx([-5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["incme"]}, "Did you mean 'income'"),
        ({"features": [("age", "age")]}, "two different"),
        ({"features": ["age"], "grid": {"income": [1]}}, "not among features"),
        ({"grid": {"city": ["Rome"]}}, "'Rome', which no row has"),
        ({"grid": {"income": [1, 100, 200]}}, "No row has 'income' from 100"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(whyso.InputError, match=message):
        whyso.ale(additive, X, **options)


def test_a_grid_may_be_one_level():
    X = pd.DataFrame({"sex": ["male", "female"], "n": pd.array([1, 2], "Int64")})
    result = whyso.pdp(lambda X: X["n"].astype(float), X, grid={"sex": "male", "n": 2})
    assert [result[name].grid.tolist() for name in X] == [["male"], [2]]
