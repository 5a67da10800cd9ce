import numpy as np
import pandas as pd
import pytest
from support import classifier, people

import whyso


def test_items_that_are_nearly_always_yes_get_their_weights():
    rng = np.random.default_rng(0)
    items = (rng.random((3000, 6)) < [0.85, 0.85, 0.999, 0.5, 0.05, 1.0]).astype(int)
    weights = np.array([3, -2, 1, 0.5, 4, 7])
    result = whyso.lime(lambda Z: Z @ weights, [1, 1, 1, 0, 0, 1], background=items)[0]
    np.testing.assert_allclose(result.values[:, 0], [3, -2, 1, -0.5, -4, 0], atol=1e-8)
    np.testing.assert_allclose(result.base + result.values.sum(), result.prediction)
    assert result.fidelity > 0.999999


def test_each_kind_of_column_gives_the_contrast_with_its_other_bins():
    X, _ = people(2000)
    parts = {
        "age": lambda c: c.fillna(90) / 10,
        "rating": lambda c: (c - 3) ** 2,
        "city": lambda c: c.map({"Oslo": 0, "Lima": 2, "Pune": 5, "Kyiv": 9}).fillna(-3),
        "income": lambda c: 2 * c,
    }
    row = pd.DataFrame({"age": [np.nan], "rating": [3], "city": ["Kyiv"], "plan": ["free"], "income": [9.0]})
    result = whyso.lime(
        lambda Z: sum(f(Z[name]) for name, f in parts.items()), row, background=X, budget=20_000
    )
    others = {
        "age": X["age"].dropna(),
        "rating": X["rating"][X["rating"] != 3],
        "city": X["city"],
        "income": X["income"][X["income"] < X["income"].quantile(0.75)],
    }
    expected = [parts[n](row[n])[0] - parts[n](others[n]).mean() if n in parts else 0 for n in X]
    assert (np.abs(result.values[0, :, 0] - expected) < 4 * result.stderr[0, :, 0]).all()
    assert result.stderr.max() < 0.05


def test_only_real_values_reach_the_model():
    X, _ = people()

    def model(batch):
        assert all(batch[name].isin(X[name]).all() for name in X)
        return batch["income"]

    assert whyso.lime(model, X[:2], background=X).values[:, 4].all()


def test_a_row_is_repeatable_among_any_others():
    X, _ = people()
    together = whyso.lime(classifier(), X[:20], background=X[50:])
    np.testing.assert_allclose(
        whyso.lime(classifier(), X[13:14], background=X[50:]).values[0], together.values[13]
    )


def test_standard_errors_match_the_spread_over_seeds():
    X, _ = people()
    results = [whyso.lime(classifier(), X[:3], background=X, budget=1000, seed=seed) for seed in range(40)]
    ratio = np.std([r.values for r in results], axis=0) / np.mean([r.stderr for r in results], axis=0)
    assert 0.8 < np.median(ratio) < 1.15
    assert ratio.max() < 1.5


def test_fidelity_is_held_out_and_a_poor_one_is_noted():
    items = np.random.default_rng(0).integers(2, size=(200, 90))
    result = whyso.lime(lambda Z: Z.sum(axis=1) % 2, items[:1], background=items, budget=200)
    assert result.fidelity[0, 0] < 0
    assert "Prefer SHAP" in result.notes[0]


def test_keep_makes_it_more_local():
    values = [
        whyso.lime(lambda Z: Z[:, 0] * Z[:, 1], [1, 1], background=[0, 0], keep=keep).values[0, 0, 0]
        for keep in (0.2, 0.9)
    ]
    assert values == pytest.approx([0.2, 0.9], abs=0.04)
