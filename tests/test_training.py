import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from whyso.refine import validate
from whyso.refine.dataset import Dataset
from whyso.refine.families.base import Rows
from whyso.refine.families.linear import Linear
from whyso.refine.oversample import balanced
from whyso.refine.prepare import prepare
from whyso.refine.split import folds
from whyso.refine.target import read_target
from whyso.refine.train import Recipe, Trainer

OPTIONS = {
    "mlp": {"layers": [64, 32], "decay": 1e-3, "epochs": 12},
    "linear": {"penalty": 1.0},
    "boosting": {"max_iter": 25},
    "forest": {"n_estimators": 20, "max_features": 1.0},
}
CLASSES = [None, ["a", "b"], ["b", "a"], ["a", "c", "b"]]


@pytest.mark.parametrize(
    ("kind", "classes"),
    [(kind, classes) for kind in OPTIONS for classes in CLASSES[: 4 if kind in ("mlp", "linear") else 3]],
)
def test_a_constraint_holds_everywhere_and_costs_no_true_effect(kind, classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["wrong", "right", "free"])
    score = -X["wrong"] - X["right"] + X["free"]
    y = score if classes is None else pd.qcut(score, len(classes), classes).astype(str)
    data = Dataset.of(prepare(X.assign(y=y), "y", classes=classes))
    model = Trainer(data, Recipe(kind, constraints={"wrong": 1, "right": -1})).pipeline(OPTIONS[kind])

    def answer(rows):
        if classes is None:
            return model.predict(rows)
        return model.predict_proba(rows)[:, list(model.classes_).index(classes[-1])]

    def steps(rows, name):
        return answer(rows.assign(**{name: rows[name] + 1})) - answer(rows)

    anywhere = X.sample(2000, replace=True, random_state=0) * rng.exponential(3, (2000, 3))
    assert steps(anywhere, "wrong").min() > -1e-12 and steps(anywhere, "right").max() < 1e-12
    assert steps(X, "right").mean() < -0.1 and steps(X, "free").mean() > 0.1


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_constrained_linear_model_is_scikit_learns_without_the_column(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X @ [-1, 1, 0.5] + rng.normal(size=400)
    y = pd.qcut(y, classes, labels=False) if classes else y
    ours = Linear(classes - 1 if classes else None, np.array([1, 1, 0]), 400, 0).fit(
        {"penalty": 20}, Rows(X, y)
    )
    theirs = (LogisticRegression(C=1 / 20, tol=1e-8) if classes else Ridge(20)).fit(X[:, 1:], y)
    np.testing.assert_allclose(ours.coef_, np.insert(theirs.coef_, 0, 0, axis=-1), atol=1e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)


@given(st.integers(0, 999), st.integers(1, 60))
def test_oversampled_rows_could_really_occur(seed, rare):
    rng = np.random.default_rng(seed)
    y, gaps = np.repeat([0, 1], [300, rare]), rng.random(300 + rare) < 0.2
    X = np.c_[
        np.where(gaps, 0, rng.normal(5, 1, len(y))), gaps, rng.integers(1, 6, len(y)), np.eye(3)[y + gaps]
    ]
    more, labels = balanced(X, y, np.array([0, 0, 1, 2, 2, 2]), np.arange(6) == 0, seed)
    assert np.bincount(labels).tolist() == [300, 300] and (more[: len(X)] == X).all()
    new = more[len(X) :]
    assert set(new[:, 2]) <= set(X[300:, 2]) and (np.sort(new[:, 3:]) == [0, 0, 1]).all()
    assert ((new[:, 0] == 0) == (new[:, 1] == 1)).all()
    assert rare < 30 or len(set(new[:, 0])) > rare


def test_oversampling_keeps_the_frequency_of_answers():
    X = (np.random.default_rng(0).random((2400, 40)) < 0.3).astype(float)
    more, _ = balanced(X, np.repeat([0, 1], [2000, 400]), np.arange(40), np.zeros(40, bool), 0)
    assert more[2400:].mean() == pytest.approx(0.3, abs=0.03)


def test_oversampling_never_reaches_a_scored_fold():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 8))).add_prefix("x").assign(y=rng.random(500) < 0.12)
    trainer = Trainer(Dataset.of(prepare(table, "y")), Recipe("forest", oversample=True))
    turns = validate.plan(trainer)
    answers, _ = validate.validate(trainer, {"n_estimators": 20}, turns, lambda: None)
    assert answers[:, 1].mean() > 0.2  # twice the true share: it did oversample
    assert roc_auc_score(table["y"][np.concatenate([rows for _, rows in turns])], answers[:, 1]) < 0.62


def test_a_search_looks_beyond_the_usual_settings():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3))).add_prefix("x")
    data = Dataset.of(prepare(X.assign(y=X.sum(axis=1)), "y"))
    usual, searched = (Trainer(data, Recipe("linear", search=it)).tune(lambda: None) for it in (False, True))
    assert searched["penalty"] < usual["penalty"]  # the target has no noise


@given(st.integers(0, 999), st.integers(2, 6))
def test_folds_keep_duplicates_together_and_train_on_every_class(seed, classes):
    rng = np.random.default_rng(seed)
    sets, y = rng.integers(60, size=100), np.r_[-1, rng.integers(classes, size=99)]
    fold = folds(sets, read_target(pd.Series(y), None, "classification"), seed)
    assert (pd.Series(fold).groupby(sets).nunique() == 1).all()
    assert all(set(y[fold != k]) == set(y) for k in range(5))


@pytest.mark.parametrize(("form", "saved"), [("%Y-%m-%d", True), ("%d/%m/%Y", False)])
def test_the_model_knows_the_date_that_means_no_answer(form, saved):
    days = pd.Series(pd.date_range("2020-01-01", periods=200))
    days[::10] = pd.Timestamp("1900-01-01")
    raw = pd.DataFrame({"day": days.dt.strftime(form), "y": np.arange(200.0)})
    raw.to_csv("days.csv", index=False)
    data = Dataset.of(
        prepare("days.csv" if saved else raw, "y", keep=["day"], reading={"missing": [raw["day"][0]]})
    )
    model = Trainer(data, Recipe("linear")).pipeline(OPTIONS["linear"])
    said = model.predict(raw[["day"]])
    np.testing.assert_allclose(said, model.predict(data.X))
    assert 50 < said[0] < 150
