import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import brute_pairs, classifier, people

import whyso

X, _ = people()


def products(players, orders, seed=0):
    """A sum of products of 0/1 inputs. A product of k gives each of its pairs 1 / (k - 1) of its size."""
    rng = np.random.default_rng(seed)
    sets = [rng.choice(players, order, replace=False) for order in orders]
    sizes, truth = rng.normal(size=len(sets)), np.zeros((players, players))
    for members, size in zip(sets, sizes, strict=True):
        truth[np.ix_(members, members)] += size / (len(members) - 1)
    terms = list(zip(sets, sizes, strict=True))
    return lambda Z: sum(size * Z[:, members].prod(axis=1) for members, size in terms), truth[
        np.triu_indices(players, 1)
    ]


def of_ones(model, players, **options):
    return whyso.shap_interactions(model, np.ones(players), background=np.zeros(players), **options)[0]


def test_few_features_are_exact_for_any_model():
    result = whyso.shap_interactions(classifier(), X[:2], background=X[:30])
    assert result.exact
    np.testing.assert_allclose(
        result.values, brute_pairs(classifier().predict_proba, X[:2], X[:30]), atol=1e-12
    )
    frame = result.to_frame("low")
    assert frame.loc[1, "rating x plan"] == 2 * result[1].values[1, 3, 1]
    np.testing.assert_allclose(
        frame.sum(axis=1) + result.base[:, 1], classifier().predict_proba(X[:2])[:, 1], atol=1e-12
    )


def test_sampling_is_exact_up_to_triples():
    model, truth = products(25, [2, 3] * 30)
    result = of_ones(model, 25)
    assert not result.exact
    np.testing.assert_allclose(result.pair_values[:, 0], truth, atol=1e-10)


def test_sampling_is_unbiased_and_its_errors_are_honest():
    model, truth = products(14, [4, 5, 6] * 20)
    results = [of_ones(model, 14, seed=seed) for seed in range(30)]
    errors = np.array([result.pair_values[:, 0] - truth for result in results])
    stderr = np.array([result.pair_stderr[:, 0] for result in results])
    assert 0.7 < np.sqrt(np.mean(errors**2) / np.mean(stderr**2)) < 1.15
    assert np.mean(errors.mean(axis=0) ** 2) < 3 * np.mean(errors**2) / 30


def test_a_linear_model_has_none():
    A = np.random.default_rng(0).normal(size=(40, 300))
    result = whyso.shap_interactions(Ridge().fit(A, A[:, 0]), A[:2], background=A)
    np.testing.assert_array_equal(result[0].values[..., 0], np.diag(result.shap.values[0, :, 0]))
    assert whyso.plot(result).axes


@pytest.mark.parametrize(
    ("players", "options", "message"),
    [(1, {}, "two features"), (20, {"budget": 99}, "at least 1688"), (400, {}, "groups")],
)
def test_limits(players, options, message):
    with pytest.raises(whyso.InputError, match=message):
        of_ones(lambda Z: Z.sum(axis=1), players, **options)
