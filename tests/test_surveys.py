"""An audit of a table as it was typed finds what the audit of the clean one finds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyso
from whyso.refine.prepare import prepare
from whyso.tables.options import checked

rng = np.random.default_rng(0)
ROWS = 300
MOODS, STEAKS = ["Disagree", "Neutral", "Agree"], ["Rare", "Pink", "Well"]
mood, steak, smokes = rng.integers(3, size=ROWS), rng.integers(3, size=ROWS), rng.integers(2, size=ROWS)
CLEAN = pd.DataFrame(
    {
        "mood": pd.Series(np.take(MOODS, mood)).mask(rng.random(ROWS) < 0.05),
        "steak": pd.Categorical.from_codes(steak, STEAKS, ordered=True),
        "smokes": np.take(["No", "Yes"], smokes),
        "town": rng.choice(["Oslo", "Lima", "Pune"], ROWS),
        "pay": rng.integers(10**4, 10**6, ROWS) / 100,
        "pain": pd.Series(rng.integers(1, 6, ROWS)).mask(rng.random(ROWS) < 0.1),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=ROWS), "D"),
        "ill": np.where(mood - steak + smokes + rng.normal(0, 0.5, ROWS) > 0.5, "Yes", "No"),
    }
)
EXPECT = {"mood": 1, "steak": 1, "smokes": 1, "pay": -1}
READING = {"missing": {"pain": [99]}, "order": {"steak": STEAKS}}


def some(values, others):
    return [rng.choice([value, value, value, *others.get(value, ())]) for value in values]


TYPED = CLEAN.assign(
    mood=some(CLEAN["mood"].fillna("Don't know"), {"Agree": ["agree "]}),
    steak=CLEAN["steak"].astype(str),
    smokes=some(CLEAN["smokes"], {"Yes": ["y", "TRUE"], "No": ["n"]}),
    town=some(CLEAN["town"], {"Oslo": ["OSLO"]}),
    pay=[f"{pay:,.2f} €".translate(str.maketrans(",.", ".,")) for pay in CLEAN["pay"]],
    pain=CLEAN["pain"].fillna(99).astype(int),
    day=CLEAN["day"].dt.strftime("%d/%m/%Y"),
    ill=some(CLEAN["ill"], {"Yes": ["yes"]}),
)


def audit(data, target="ill", **options):
    return whyso.audit(data, target, **{"model": "linear", "expect": EXPECT} | options)


@pytest.fixture(scope="module")
def clean():
    result = audit(CLEAN)
    assert result.findings.loc[["mood", "steak"], "verdict"].tolist() == ["consistent", "inconsistent"]
    return result


def test_a_file(clean):
    wording = ";".join(f"What of your {name}?" for name in TYPED)
    header, body = TYPED.to_csv(sep=";", index=False).split("\n", 1)
    Path("t.csv").write_text(
        f"Wave 2\n\n{header}\n{wording}\n{body}Agree;Rare;n;Oslo;1;1;1/1/2024;\n", "cp1252"
    )
    result = audit("t.csv", " ILL", classes="n, TRUE", **READING)
    pd.testing.assert_frame_equal(result.findings, clean.findings)
    assert (result.target, result.rows["without target"]) == ("ill", 1)
    again = audit("t.csv", "what of your ill?", **json.loads(json.dumps(checked(READING))))
    pd.testing.assert_frame_equal(again.findings, clean.findings)
    whyso.report(result, "r.html")
    for words in ("What of your pay?", "decimal comma", "day first", "missing: 99", "Left out 1 of the 301"):
        assert words in Path("r.html").read_text()


def test_a_frame_and_its_model(clean):
    before = TYPED.copy()
    result = audit(TYPED.set_axis([7] * ROWS), **READING)
    pd.testing.assert_frame_equal(result.findings, clean.findings)
    pd.testing.assert_frame_equal(TYPED, before)
    np.testing.assert_allclose(
        result.model.predict_proba(TYPED.drop(columns="ill")),
        clean.model.predict_proba(CLEAN.drop(columns="ill")),
    )


@pytest.mark.parametrize("source", ["t.csv", TYPED])
def test_the_spellings_lead_from_every_raw_answer_to_its_level(source):
    TYPED.to_csv("t.csv", index=False)
    roles = prepare(source, "ill", reading=READING).roles
    for name in ("mood", "steak", "smokes", "town"):
        found = [roles[name].spellings[raw] for raw in TYPED[name]]
        assert found == CLEAN[name].astype(object).where(CLEAN[name].notna(), None).tolist()
    assert (roles["mood"].order, roles["steak"].order) == (MOODS, STEAKS)
    assert roles["pain"].spellings == {99: None}
    assert (roles["pay"].form, roles["day"].form) == ({"decimal": ",", "unit": "€"}, {"dates": "dmy"})


@pytest.mark.parametrize(
    "text",
    [
        "feature,direction\nmood,+\nsteak,UP\nSmokes ,yes\npay,Down\n",
        "My guesses\n\nFeature;Direction;why\nmood;1,0;\nsteak;'+;\nsmokes;+1;\n;;\npay;\u2212;costs\n",
        "mood\t1\nsteak\t1.0\nsmokes\tup\npay\t-1\n",
    ],
)
def test_expectations_as_they_are_typed(text):
    Path("e.csv").write_text(text, "utf-16")
    assert prepare(CLEAN, "ill", expect="e.csv").expected == EXPECT


def test_names_that_are_not_clear():
    CLEAN.rename(columns={"smokes": "ill"}).to_csv("t.csv", index=False)
    with pytest.raises(whyso.InputError, match="More than one column is named 'ill'"):
        audit("t.csv")
    asked = CLEAN.copy()
    asked.attrs["wording"] = {"pay": "How much?", "pain": "How much?"}
    with pytest.raises(whyso.InputError, match="could be any of 'pay', 'pain'"):
        audit(asked, expect={"How much?": 1})
    with pytest.raises(whyso.InputError, match="could be any of 'pay', 'PAY'"):
        audit(CLEAN.assign(PAY=mood), expect={"Pay": 1})


def test_classes_that_hold_commas():
    data = CLEAN.assign(ill=CLEAN["ill"].map({"Yes": "ill, at home", "No": "well, at work"}))
    assert prepare(data, "ill", classes="Well, at work,ill, at home").goal.classes[1] == "ill, at home"


def test_what_may_be_misread_is_said():
    data = TYPED.assign(mood=[*CLEAN["mood"][1:], "Agre"], size=rng.choice(["1", "2", "3", "big"], ROWS))
    table = prepare(data, "ill")
    assert "because of 'Agre'" in table.columns.at["mood", "read as"]
    assert "'big' among them" in " ".join(table.notes)
    assert "--missing=99" in " ".join(table.notes)


def test_a_typo_stops_an_audit_only_if_the_column_is_needed():
    data = CLEAN.assign(pay=[*CLEAN["pay"][1:], "12O"], id=[*range(1, ROWS), "test"])
    with pytest.raises(whyso.InputError, match="'pay' holds numbers, but data row 300 has '12O'"):
        prepare(data, "ill")
    assert not {"pay", "id"} & set(prepare(data, "ill", drop="Pay").X)


def test_columns_to_drop_may_come_as_an_index():
    features = prepare(CLEAN, "ill").X.columns
    assert list(prepare(CLEAN, "ill", drop=features[:2], keep=np.array(features[2:])).X) == list(features[2:])


def test_too_many_levels():
    data = pd.DataFrame({"place": [f"p{i % 10_001}" for i in range(30_000)], "y": np.arange(30_000) % 2})
    with pytest.raises(whyso.InputError, match=r"10,001 categories.*at most 10,000"):
        prepare(data, "y")


@pytest.mark.parametrize("trained_on", [TYPED, CLEAN], ids=["typed", "clean"])
def test_a_users_model_gets_the_spellings_of_its_training(trained_on):
    names = ["smokes", "town"]
    y = CLEAN["ill"].str.upper()
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(trained_on[names], y)
    TYPED.rename(columns=str.title).to_csv("t.csv", index=False)
    result = audit("t.csv", model=model, expect={"smokes": 1})
    assert result.classes == ["NO", "YES"]
    assert result.findings.at["smokes", "verdict"] == "consistent"
    np.testing.assert_allclose(
        result.shap.prediction, model.predict_proba(trained_on.loc[result.shap.data.index, names])
    )


def test_an_order_for_a_column_of_a_users_model():
    rows = CLEAN[["steak"]].astype(object).mask(CLEAN["mood"].isna())
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(rows, CLEAN["ill"])
    rows.assign(ill=CLEAN["ill"]).to_csv("t.csv", index=False)
    result = audit("t.csv", model=model, expect={"steak": -1}, order=STEAKS)
    assert result.findings.at["steak", "verdict"] == "consistent"
