import numpy as np
import pytest
from sklearn import metrics
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier

import whyso
from whyso.methods.importance import _shuffles
from whyso.methods.scores import SCORES

RNG = np.random.default_rng(0)
A = RNG.normal(size=(300, 3)).round(1)
NUMBER = 2 * A[:, 0] + A[:, 1] + RNG.normal(size=300)
WEIGHTS = RNG.random(300)
REGRESSION = [name for name, score in SCORES.items() if score.needs == "prediction"]
BINARY_ONLY = ["precision", "recall", "f1", "roc_auc"]


def own_scorer(model, X, y, sample_weight):
    return np.average((model.predict(X) == y) * (X[:, 0] > 0), weights=sample_weight)


def by_hand(model, y, scoring, columns):
    scorer, drops = metrics.get_scorer(scoring), []
    for order in _shuffles(300, 3, None, 0):
        mixed = A.copy()
        mixed[:, columns] = A[order][:, columns]
        drops.append(
            scorer(model, A, y, sample_weight=WEIGHTS) - scorer(model, mixed, y, sample_weight=WEIGHTS)
        )
    return drops


CASES = [
    *[
        (Ridge(), y, name)
        for name in [*REGRESSION, "explained_variance"]
        for y in (NUMBER, np.c_[NUMBER, A[:, 2]])
    ],
    *[(LogisticRegression(), (NUMBER > 1).astype(int), name) for name in SCORES if name not in REGRESSION],
    *[
        (LogisticRegression(), np.array(["c", "a", "b"])[np.digitize(NUMBER, [-1, 2])], name)
        for name in [*SCORES, "roc_auc_ovr_weighted", "matthews_corrcoef", own_scorer]
        if name not in REGRESSION + BINARY_ONLY
    ],
    (LogisticRegression(), NUMBER > 1, "average_precision"),
    (LogisticRegression(), NUMBER > 1, metrics.make_scorer(metrics.fbeta_score, beta=2)),
    (LogisticRegression(), 1 + (NUMBER > 1), "f1"),
    (FixedThresholdClassifier(LogisticRegression(), threshold=0.9), NUMBER > 1, "accuracy"),
]


@pytest.mark.parametrize(("model", "y", "scoring"), CASES)
def test_every_drop_equals_scikit_learns_scorer(model, y, scoring):
    model.fit(A, y)
    result = whyso.permutation_importance(model, A, y, scoring=scoring, repeats=3, sample_weight=WEIGHTS)
    np.testing.assert_allclose(
        result.repeats, [by_hand(model, y, scoring, [j]) for j in range(3)], atol=1e-10
    )


def test_it_agrees_with_scikit_learn_by_default():
    model = Ridge().fit(A, NUMBER)
    theirs = permutation_importance(model, A, NUMBER, n_repeats=100, random_state=0).importances_mean
    np.testing.assert_allclose(
        whyso.permutation_importance(model, A, NUMBER, repeats=100).values, theirs, atol=0.04
    )


def test_a_group_is_shuffled_together():
    model = Ridge().fit(A, NUMBER)
    result = whyso.permutation_importance(model, A, NUMBER, repeats=3, groups=[[0, 2]], sample_weight=WEIGHTS)
    assert result.features == ["x0 + x2", "x1"]
    np.testing.assert_allclose(result.repeats[0], by_hand(model, NUMBER, "r2", [0, 2]))


def test_by_class_is_the_drop_in_recall():
    y = np.digitize(NUMBER, [-1, 2])
    model = LogisticRegression().fit(A, y)
    result = whyso.permutation_importance(model, A, y, repeats=3, sample_weight=WEIGHTS)
    for label in range(3):
        recall = metrics.make_scorer(metrics.recall_score, labels=[label], average="macro")
        assert result.by_class[0, label] == pytest.approx(np.mean(by_hand(model, y, recall, [0])))


def test_within_shuffles_among_rows_with_one_label():
    result = whyso.permutation_importance(
        lambda Z: np.sign(Z[:, 0]) + Z[:, 1], A, NUMBER, within=np.sign(A[:, 0])
    )
    assert result.values[0] == 0
    assert result.values[1] > 0.1


def test_intervals_cover_the_true_importance():
    covered = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        Z = rng.normal(size=(400, 1))
        y = Z[:, 0] + rng.normal(size=400)
        result = whyso.permutation_importance(lambda Z: Z, Z, y, scoring="neg_mean_squared_error", seed=seed)
        covered.append(result.lower[0] < 2 < result.upper[0])
    assert 0.91 < np.mean(covered) < 0.995


def test_a_function_that_gives_one_probability():
    model = LogisticRegression().fit(A, NUMBER > 0)
    ours = whyso.permutation_importance(
        lambda Z: model.predict_proba(Z)[:, 1], A, NUMBER > 0, scoring="roc_auc"
    )
    np.testing.assert_allclose(
        ours.values, whyso.permutation_importance(model, A, NUMBER > 0, scoring="roc_auc").values
    )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (NUMBER[:5] > 0, {}, "300 rows, but y"),
        (np.where(NUMBER > 0, "yes", "no"), {}, "the model's classes are False, True"),
        (np.where(NUMBER > 0, 1, np.nan), {}, "missing"),
        (NUMBER > 0, {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        (NUMBER > 0, {"scoring": "r2"}, "does not suit"),
        (NUMBER > 0, {"sample_weight": -WEIGHTS}, "none negative"),
        (NUMBER > 0, {"repeats": 0}, "repeats"),
    ],
)
def test_bad_options(y, options, message):
    with pytest.raises(whyso.InputError, match=message):
        whyso.permutation_importance(LogisticRegression().fit(A, NUMBER > 0), A, y, **options)


@pytest.mark.parametrize("scoring", ["average_precision", metrics.make_scorer(metrics.f1_score), "roc_auc"])
def test_a_function_takes_any_classifiers_scorer(scoring):
    y = (NUMBER > 0).astype(int)
    model = LogisticRegression().fit(A, y)
    function = (
        (lambda Z: model.decision_function(Z))
        if scoring == "roc_auc"
        else lambda Z: model.predict_proba(Z)[:, 1]
    )
    ours, theirs = (
        whyso.permutation_importance(m, A, y, scoring=scoring, repeats=2) for m in (function, model)
    )
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-9)
