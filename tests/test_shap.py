from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import brute_shap, classifier, people, shapley_by_definition, shared

import whyso
from whyso.games import design
from whyso.games.shapley import regression

X, _ = people()


def products(players, terms, order, seed=0):
    """A sum of products of 0/1 inputs, and its Shapley values: each product is shared out equally."""
    rng = np.random.default_rng(seed)
    sets = [[j] for j in range(players)] + [rng.choice(players, order, replace=False) for _ in range(terms)]
    sizes = rng.normal(size=len(sets))
    truth = np.zeros(players)
    for members, size in zip(sets, sizes, strict=True):
        truth[members] += size / len(members)
    return lambda Z: sum(
        size * Z[:, members].prod(axis=1) for members, size in zip(sets, sizes, strict=True)
    ), truth


def of_ones(model, players, **options):
    return whyso.shap(model, np.ones(players), background=np.zeros(players), **options)[0]


@given(st.integers(1, 6), st.integers(0, 999))
def test_any_small_game_is_exact(players, seed):
    table = np.random.default_rng(seed).normal(size=(2**players, 2))
    result = of_ones(lambda Z: table[(Z @ 2 ** np.arange(players)).astype(int)], players)
    assert result.exact
    assert not result.stderr.any()
    expected = shapley_by_definition(lambda s: table[sum(2**i for i in s)], players)
    np.testing.assert_allclose(result.values, expected, atol=1e-12)


@given(st.integers(6, 40), st.integers(0, 300), st.integers(0, 999))
def test_sampling_is_exact_up_to_pairs_at_any_budget(players, extra, seed):
    model, truth = products(players, 20, 2, seed)
    result = of_ones(model, players, budget=design.least_budget(players) + extra, seed=seed)
    np.testing.assert_allclose(result.values[:, 0], truth, atol=1e-7)


@given(st.integers(5, 60), st.integers(0, 3000))
def test_a_sample_keeps_to_its_budget_and_never_repeats(players, extra):
    budget = min(design.least_budget(players) + extra, 2**players - 3)
    masks = design.sample(players, budget, 0).masks
    assert len(np.unique(masks, axis=0)) == len(masks) == budget - budget % 2
    assert set(masks.sum(axis=1)) == set(range(1, players))


def test_no_feature_is_dropped():
    weights = np.linspace(0.1, 3, 30)
    np.testing.assert_allclose(of_ones(lambda Z: Z @ weights, 30).values[:, 0], weights)


def test_the_sparse_refit_takes_most_of_the_error_from_a_few_triples():
    plain, refitted, sample = [], [], design.sample(40, 2048, 0)
    for seed in range(6):
        model, truth = products(40, 15, 3, seed)
        result = of_ones(model, 40, budget=2048)
        assert "sparse" in result.algorithm
        refitted.append(result.values[:, 0] - truth)
        plain.append(
            regression(sample, model(sample.masks)[:, None], truth.sum(keepdims=True))[0][:, 0] - truth
        )
    assert np.mean(np.square(refitted)) < np.mean(np.square(plain)) / 20


@pytest.mark.parametrize(("budget", "order"), [(120, 3), (300, 4), (1500, 5)])
def test_standard_errors_are_the_size_of_the_errors(budget, order):
    model, truth = products(25, 150, order)
    results = [of_ones(model, 25, budget=budget, seed=seed) for seed in range(20)]
    errors = np.array([result.values[:, 0] - truth for result in results])
    stderr = np.array([result.stderr[:, 0] for result in results])
    assert 0.75 < np.sqrt(np.mean(errors**2) / np.mean(stderr**2)) < 1.3
    assert np.mean(np.abs(errors) < 1.96 * stderr) > 0.88
    np.testing.assert_allclose(errors.sum(axis=1), 0, atol=1e-9)


def test_a_row_does_not_depend_on_the_others():
    rows = np.random.default_rng(0).integers(3, size=(9, 30)).astype(float)
    model = products(30, 60, 3)[0]
    together = whyso.shap(model, rows[1:], background=rows[:1], budget=400)
    for i in range(8):
        alone = whyso.shap(model, rows[i + 1], background=rows[:1], budget=400)
        np.testing.assert_allclose(alone.values[0], together.values[i], atol=1e-9)
    assert not together.values[rows[1:] == rows[:1]].any()


def test_a_compressed_background_keeps_the_base_and_counts_its_error():
    rng = np.random.default_rng(0)
    background = rng.lognormal(size=(5000, 6))

    def model(Z):
        return np.tanh(Z[:, 0] - Z[:, 1]) * Z[:, 2] + np.sqrt(Z[:, 3] * Z[:, 4])

    rows = background[:5]
    truth = brute_shap(model, rows, background)
    results = [whyso.shap(model, rows, background=background, background_size=64, seed=s) for s in range(20)]
    for result in results:
        assert not result.exact
        np.testing.assert_allclose(result.base, model(background).mean())
        np.testing.assert_allclose((result.base + result.values.sum(axis=1))[:, 0], model(rows))
        assert np.abs(result.values[:, 5]).max() < 1e-12
    error = np.sqrt(np.mean([(result.values - truth) ** 2 for result in results]))
    assert 0.4 < error / np.sqrt(np.mean([result.stderr**2 for result in results])) < 1.2
    at_random = [brute_shap(model, rows, rng.choice(background, 64)) - truth for _ in range(20)]
    assert error < 0.7 * np.sqrt(np.mean(np.square(at_random)))


def test_every_background_row_counts_where_that_is_cheap():
    background = pd.concat([X, X[:7]])
    result = whyso.shap(classifier(), X[:1], background=background)
    assert result.exact
    np.testing.assert_allclose(
        result.values, brute_shap(classifier().predict_proba, X[:1], background), atol=1e-12
    )


def test_a_linear_model_is_exact_at_any_width():
    A = np.random.default_rng(0).normal(size=(50, 5000))
    model = LinearRegression().fit(A, A[:, 0])
    result = whyso.shap(model, A[:2], background=A)
    assert result.exact
    np.testing.assert_allclose(result.values[..., 0], (A[:2] - A.mean(axis=0)) * model.coef_, atol=1e-12)


def test_a_group_is_one_player():
    result = whyso.shap(classifier(), X[:2], background=X[:30], groups={"money": ["income", "plan"]})
    assert result.features == ["age", "rating", "city", "money"]
    expected = brute_shap(classifier().predict_proba, X[:2], X[:30], [[0], [1], [2], [3, 4]])
    np.testing.assert_allclose(result.values, expected, atol=1e-12)


def test_titanic_in_raw_columns():
    data = pd.read_csv(shared("tabular/titanic.csv"))
    rows = data[["pclass", "sex", "age", "fare", "embarked"]]
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = ColumnTransformer([("c", OneHotEncoder(), ["pclass", "sex", "embarked"])], remainder=numbers)
    model = make_pipeline(steps, MLPClassifier(max_iter=50, random_state=0)).fit(rows, data["survived"])
    chosen = rows.iloc[[5, 61]]
    expected = brute_shap(model.predict_proba, chosen, rows)
    np.testing.assert_allclose(whyso.shap(model, chosen, background=rows).values, expected, atol=1e-12)


def test_a_selection_of_no_rows_is_an_empty_table():
    rows = people()[0][:4]
    none = whyso.shap(classifier(), rows, background=rows)[rows["rating"].to_numpy() > 99]
    assert none.to_frame().shape == (0, rows.shape[1])
    assert none.conservation.empty


def test_the_result_is_labelled():
    result = whyso.shap(classifier(), X[5:9], background=X[:20])
    one = whyso.shap(classifier(), X[5:9], background=X[:20], output="low")
    assert (result.outputs, one.outputs, result.scale) == (["high", "low", "medium"], ["low"], "probability")
    assert (result[-1].values.shape, result[-1].base.shape, len(list(result))) == ((5, 3), (3,), 4)
    pd.testing.assert_frame_equal(one.to_frame(), result.to_frame("low"))
    assert result.to_frame().loc[(6, "low"), "city"] == result[1].values[2, 1]
    assert result.to_shap()[1, "city", 1].values == result.values[1, 2, 1]
    assert one[0].to_shap().values.shape == (5,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"background": None}, "training rows"),
        ({"background": X.drop(columns="city")}, "lacks 'city'"),
        ({"background": X.assign(rating="high")}, "'rating' holds numbers in X, but text"),
        ({"output": "lwo"}, "Did you mean 'low'"),
        ({"output": 1}, "no class"),
        ({"scale": "margin"}, "no scale 'margin'"),
        ({"budget": 6}, "at least 18"),
        ({"seed": None}, "seed"),
        ({"groups": [list(pair) for pair in combinations(["age", "city", "plan"], 2)]}, "more than once"),
        ({"groups": {"age": ["city", "plan"]}}, "name of a column"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(whyso.InputError, match=message):
        whyso.shap(classifier(), X[:2], **{"background": X} | options)


def test_too_many_features_are_refused():
    with pytest.raises(whyso.InputError, match="at most 3,000"):
        of_ones(lambda Z: Z.sum(axis=1), 3001)


@pytest.mark.parametrize("strength", [300, 4])
def test_a_rare_value_in_a_compressed_background_is_not_lost(strength):
    background = np.random.default_rng(0).normal(size=(5000, 12))
    background[:, 11] = np.arange(5000) % 500 == 7
    weights = np.r_[np.ones(6), np.zeros(5), strength]
    truth = (background[0] - background.mean(axis=0)) * weights
    for seed in range(3):
        result = whyso.shap(lambda Z: Z @ weights, background[0], background=background, seed=seed)[0]
        assert (np.abs(result.values[:, 0] - truth) <= 3 * result.stderr[:, 0] + 1e-9).all()
        assert result.stderr.max() < 0.2
