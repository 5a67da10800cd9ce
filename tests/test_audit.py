import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from support import classifier, encoder, people, shared, three_classes
from test_contract import assert_identical

import whyso
from whyso.refine.split import duplicate_sets, hold_out
from whyso.refine.target import read_target


def survey(rows=2400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "respondent_id": rng.permutation(10 * rows)[:rows],
            "email": [f"person{i}@example.org" for i in range(rows)],
            "comment": [f"secret remark number {i}" for i in range(rows)],
            "sleep": rng.normal(7, 1, rows),
            "worry": rng.choice(["never", "sometimes", "often"], rows),
            "smokes": rng.choice(["yes", "no"], rows),
            "reversed": rng.integers(1, 6, rows),
            "age": rng.uniform(20, 80, rows),
            "region": rng.choice(["north", "south", "east"], rows),
            "noise": rng.normal(size=rows),
            "day": pd.date_range("2020-01-01", periods=rows).astype(str),
            "wave": 1,
        }
    )
    data["risk"] = (
        -data["sleep"]
        + data["worry"].map({"never": 0, "sometimes": 1, "often": 2})
        + (data["smokes"] == "yes")
        - 0.5 * data["reversed"]
        + ((data["age"] - 50) / 18) ** 2
        + (data["region"] == "east")
        + np.linspace(0, 2, rows)
        + rng.normal(0, 0.5, rows)
    )
    return data


EXPECT = {"*": +1, "sleep": -1, "day": 0}
VERDICTS = {
    "sleep": "consistent",
    "worry": "consistent",
    "smokes": "consistent",
    "reversed": "inconsistent",
    "age": "non-monotone",
    "region": "varies",
    "noise": "irrelevant",
    "day": "increasing",
}


@pytest.fixture(scope="module")
def audit():
    return whyso.audit(survey(), "risk", expect=EXPECT)


def test_planted_effects_get_their_verdicts(audit):
    assert audit.findings["verdict"].to_dict() == VERDICTS
    assert audit.findings.loc["smokes", "effect"] == pytest.approx(1, abs=0.15)
    assert audit.advice[0].startswith("Review reversed")
    assert audit.shap.backend == "pipeline + dense"
    r2 = audit.scores.loc["R²"]
    assert r2["baseline_upper"] < 0.01 < 0.85 < r2["model_lower"] < r2["model"] < r2["model_upper"] < 0.96


def test_the_model_predicts_from_raw_rows(audit):
    fresh = survey(200, seed=1).assign(day=survey()["day"][::12].to_numpy())
    assert np.corrcoef(audit.model.predict(fresh[audit.shap.features]), fresh["risk"])[0, 1] > 0.9


def test_private_columns_reach_neither_model_nor_report(audit, tmp_path):
    assert set(audit.columns.index[~audit.columns["used"]]) == {"respondent_id", "email", "comment", "wave"}
    whyso.report(audit, "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "e-mail addresses" in page
    assert not re.search("example.org|secret remark", page)
    assert page.index("What to do") < page.index("<table")


def test_the_report_has_rules_and_subsets_that_hold_for_the_model(audit, tmp_path):
    assert audit.rules.fidelity > audit.rules.measures["trivial fidelity"] + 0.1
    sets = audit.subsets.to_frame()
    assert len(sets) and (sets["value"] >= audit.subsets.checks["threshold"].iloc[0]).all()
    assert sets["features"].str.contains("age").mean() > sets["features"].str.contains("noise").mean()
    whyso.report(audit, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "What alone is enough" in page and "These rules give the model" in page


def test_it_is_stored_and_drawn(audit):
    whyso.save(audit, "audit.whyso")
    loaded = whyso.load("audit.whyso")
    for name in vars(audit).keys() - {"model"}:
        assert_identical(getattr(loaded, name), getattr(audit, name))
    assert "inconsistent" in [label.get_text() for label in whyso.plot(loaded).axes[0].texts]


@pytest.mark.parametrize("model", ["mlp", "boosting", "forest", "linear"])
def test_every_kind_of_model_finds_the_reversed_item(model):
    data = survey(500)
    data["risk"] = three_classes(data["risk"])
    result = whyso.audit(data, "risk", expect=EXPECT, model=model)
    assert result.classes == ["low", "medium", "high"]
    assert list(result.findings.query("verdict == 'inconsistent'").index) == ["reversed"]
    assert result.scores.loc["accuracy", "gain_lower"] > 0


def test_directions_follow_the_order_of_the_classes():
    data = survey(400)[["sleep", "smokes", "region", "risk"]]
    data["risk"] = np.where(data["risk"] > data["risk"].median(), "bad", "good")
    with pytest.raises(whyso.InputError, match="no known order"):
        whyso.audit(data, "risk", expect={"sleep": -1})
    for classes, verdict in ((["good", "bad"], "consistent"), ("bad, good", "inconsistent")):
        result = whyso.audit(data, "risk", expect={"sleep": -1}, classes=classes, model="linear")
        assert result.findings.loc["sleep", "verdict"] == verdict


def test_a_shuffled_target_raises_no_alarm():
    data = survey(400)
    data["risk"] = np.random.default_rng(0).permutation(data["risk"])
    result = whyso.audit(data, "risk", expect=EXPECT)
    assert "inconsistent" not in set(result.findings["verdict"])
    assert result.advice[0].startswith("Do not rely on this model")


def test_features_that_only_act_together_are_not_called_irrelevant():
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(3000, 3)), columns=list("abc"))
    findings = whyso.audit(data.assign(y=data["a"] ^ data["b"]), "y", model="boosting").findings
    assert (findings["verdict"] == "irrelevant").to_dict() == {"a": False, "b": False, "c": True}


@pytest.mark.parametrize(
    "leak", [lambda y: y * 2 + 1, lambda y: y.map({0: "a", 1: "b"}), lambda y: (y * y.index).where(y == 1)]
)
def test_a_column_that_gives_the_target_away(leak):
    data = survey(400)[["sleep", "age", "risk"]]
    data["risk"] = (data["risk"] > data["risk"].median()).astype(int)
    result = whyso.audit(data.assign(later=leak(data["risk"])), "risk", model="linear")
    assert list(result.leaks) == ["later"]
    assert result.advice[0].startswith("Check later")


def test_a_users_model_is_in_sample_unless_said_otherwise(tmp_path):
    X, score = people()
    data = X.assign(unused=1.5, y=three_classes(score))
    result = whyso.audit(data, "y", model=classifier())
    assert result.scores.loc["accuracy", "model"] == pytest.approx(classifier().score(X, data["y"]))
    whyso.report(result, "report.html")
    assert "scores are in-sample" in (tmp_path / "report.html").read_text()
    assert not result.held_out
    assert whyso.audit(data, "y", model=classifier(), held_out=True).held_out


def test_a_users_model_without_probabilities():
    X, score = people()
    model = make_pipeline(encoder(), LinearSVC()).fit(X, score > 0)
    result = whyso.audit(X.assign(y=score > 0), "y", model=model, expect={"age": 1, "plan": "paid"})
    assert (result.ale.scale, result.findings.loc["age", "verdict"]) == ("margin", "consistent")


def test_a_users_model_that_learnt_an_identifier():
    data = survey(100)[["email", "region", "risk"]]
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit(data[["email", "region"]], data["risk"])
    result = whyso.audit(data, "risk", model=model)
    assert any(step.startswith("Retrain without email") for step in result.advice)
    assert "email" not in [*result.shap.data, *result.lime.data, *result.ale.features]


@given(st.integers(0, 999), st.integers(40, 200), st.integers(2, 6))
def test_duplicates_stay_on_one_side_and_every_class_is_trained_on(seed, distinct, classes):
    rng = np.random.default_rng(seed)
    features = pd.DataFrame({"a": rng.integers(distinct, size=400), "b": None}).eval("c = a * 2")
    target = read_target(pd.Series(np.r_[-1, rng.integers(classes, size=399)]), None, "classification")
    held = hold_out(duplicate_sets(features, target)[0], target, np.arange(400), 0.25, seed)
    assert not set(features["a"][held]) & set(features["a"][~held])
    assert set(target.values[~held]) == set(target.values)
    assert 0.15 < held.mean() < 0.35


def test_titanic():
    result = whyso.audit(
        shared("tabular/titanic.csv"), "survived", expect={"pclass": -1, "fare": -1, "sex": "female"}
    )
    verdicts = result.findings["verdict"]
    assert verdicts[["sex", "pclass", "fare"]].tolist() == ["consistent", "consistent", "inconsistent"]
    assert set(result.columns.index[~result.columns["used"]]) == {"name", "ticket", "cabin"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d, {"target": "Risc"}, "Did you mean 'risk'"),
        (lambda d: d.assign(risk="high"), {}, "one class"),
        (lambda d: d.assign(risk=np.nan), {}, "No row has a value"),
        (lambda d: d[:0], {}, "no rows"),
        (lambda d: d[:10], {}, "at least 20 rows"),
        (lambda d: d[["email", "risk"]], {}, "no column to learn from"),
        (lambda d: d, {"target": "email"}, "100 different values"),
        (lambda d: d.assign(age=np.inf * (d.index % 2 - 0.5)), {}, "infinite"),
        (lambda d: d, {"expect": {"sleap": 1}}, "Did you mean 'sleep'"),
        (lambda d: d, {"expect": {"sleep": 2}}, r"\+1, -1 or blank"),
        (lambda d: d, {"expect": {"region": 1}}, "no order"),
        (lambda d: d, {"target": "worry", "classes": ["never", "often"]}, "each class"),
        (lambda d: d, {"target": "worry", "classes": {"never", "often"}}, "in their order"),
        (lambda d: d, {"target": "worry", "classes": 2}, "in their order"),
        (lambda d: d, {"keep": "age", "drop": ["Age"]}, "both name 'age'"),
        (lambda d: d, {"model": "forrest"}, "Did you mean 'forest'"),
        (lambda d: d, {"model": LinearRegression()}, "not fitted"),
        (lambda d: d, {"model": classifier(), "target": "worry"}, "lacks 'rating'"),
        (lambda d: d, {"held_out": True}, "fitted model of your own"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(whyso.WhysoError, match=message):
        whyso.audit(change(survey(100)), **{"target": "risk"} | options)


def test_an_outlier_does_not_turn_an_effect_round():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.r_[99, rng.uniform(0, 10, 1999)], "b": rng.normal(size=2000)})

    def model(rows):
        return rows["x"] - 0.03 * rows["x"] ** 2 + rows["b"]

    found = whyso.audit(data.assign(y=model(data)), "y", model=model, expect={"x": 1}).findings.loc["x"]
    halves = model(data.assign(b=0)).groupby(data["x"] > data["x"].median()).mean()
    assert (found["verdict"], found["effect"]) == (
        "consistent",
        pytest.approx(halves.diff().iloc[1], abs=0.2),
    )


def test_rows_that_agree_by_chance_are_evidence_and_copies_are_not():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(1, 8, 5000), "b": rng.integers(1, 6, 5000)})
    data["y"] = rng.random(5000) < 0.3 + 0.03 * data["a"] - 0.04 * data["b"]
    assert set(whyso.audit(data, "y", expect={"a": -1, "b": 1}, model="linear").findings["verdict"]) == {
        "inconsistent"
    }
    copies = pd.concat([pd.DataFrame(rng.normal(size=(60, 9))).add_prefix("x")] * 30)
    result = whyso.audit(copies, "x0", expect={"*": 1}, model="forest")
    assert "inconsistent" not in set(result.findings["verdict"])
    assert result.scores.loc["R²", "model"] < 0.3


def test_measurements_are_kept_and_repeated_people_are_not():
    rng, visits = np.random.default_rng(0), np.arange(400) % 100
    data = pd.DataFrame(
        {
            "body_mass_index": rng.normal(25, 4, 400).round(),
            "price": rng.integers(2 * 10**8, 9 * 10**8, 400),
            "patient_name": [f"Name {i}" for i in visits],
            "code": [f"078-05-{1000 + i}" for i in visits],
            "mobile": rng.integers(4 * 10**9, 5 * 10**9, 400),
            "y": pd.qcut(rng.normal(size=400), 3),
        }
    )
    assert whyso.audit(data, "y", model="linear").shap.features == ["body_mass_index", "price"]
    assert whyso.audit(data, "y", model="linear", keep="code", drop=["price"]).shap.features == [
        "body_mass_index",
        "code",
    ]


def test_expectations_for_features_named_like_numbers_or_gaps(tmp_path):
    data = survey(300)[["sleep", "reversed", "age", "risk"]].set_axis(["Na", "2.10", "3", "risk"], axis=1)
    (tmp_path / "e.csv").write_text("feature,direction\nNa,-1\n2.10,-\n*,+1\n")
    assert whyso.audit(data, "risk", expect="e.csv", model="linear").findings["expected"].to_dict() == {
        "Na": -1,
        "2.10": -1,
        "3": 1,
    }


def test_a_column_that_gives_away_the_last_class():
    data = survey(400)[["sleep", "risk"]]
    data["risk"] = three_classes(data["risk"])
    assert list(whyso.audit(data.assign(later=data["risk"] == "high"), "risk", model="linear").leaks) == [
        "later"
    ]


def test_classes_in_a_suggested_command_stay_text():
    data = survey(100)[["sleep", "risk"]]
    data["risk"] = np.where(np.arange(100) < 60, "<a", ">b")
    assert "--classes '<a,>b'" in " ".join(whyso.audit(data, "risk", model="linear").advice)
