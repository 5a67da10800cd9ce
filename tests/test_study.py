import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support
from studies import EXPECT, NASTY, questionnaire, trained_study
from test_contract import assert_identical
from typer.testing import CliRunner

import whyso
from whyso.app.cli import app
from whyso.app.review.session import Session
from whyso.refine.evaluate import Answers, scores
from whyso.refine.target import read_target


def cli(line, *more):
    result = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_the_loop_and_what_it_cost():
    study = trained_study()
    assert study.pending["verdict"].to_dict() == {"calm": "inconsistent"}
    study.decide(["calm", "worry", "sleep"], "remove", note=NASTY)
    assert study.pending.empty and study.outdated
    for early in (study.finish, lambda: study.export("m.skops")):
        with pytest.raises(whyso.InputError, match="Retrain"):
            early()
    assert set(study.retrain().findings.index) == {"tense", "sex", "town", "coin"}
    history = study.history
    assert history.rounds[["features", "removed"]].to_numpy().tolist() == [[7, 0], [4, 3]]
    assert history.rounds.at[2, "change"] == pytest.approx(history.rounds["score"].diff()[2])
    assert history.final is None and "made the model worse" in history.conclusion
    assert "exploratory" in history.conclusion

    final = study.finish().final
    held = questionnaire().iloc[study.records.origin.held_out.X.index]
    assert len(held) == pytest.approx(100, abs=2)
    assert final.at["accuracy", "model"] == pytest.approx(study.model.score(held, held["risk"]))
    assert final.at["accuracy", "first"] > final.at["accuracy", "model"]
    with pytest.raises(whyso.InputError, match="finished"):
        whyso.Study("s").undo()
    whyso.report(study, "report.html")
    page = Path("report.html").read_text()
    assert "held-out rows" in page and "&lt;img src=x" in page and "<img src=x" not in page
    whyso.save(study.history, "history.whyso")
    assert_identical(whyso.load("history.whyso"), study.history)


def test_removing_a_leak_is_not_passed_off_as_a_loss():
    table = questionnaire(200)[["calm", "risk"]]
    study = whyso.Study.create("s", table.assign(later=table["risk"] == "high"), "risk", model="linear")
    study.decide(study.pending.index, "remove")
    study.retrain()
    assert "used later, which gave the target away" in study.history.conclusion


def test_decisions_and_expectations_are_undone_in_turn():
    study = trained_study()

    def calm():
        return study.findings.loc["calm", ["verdict", "decision", "pending"]].tolist()

    study.decide("Calm", "keep")
    study.decide("calm", "constrain")
    assert calm() == ["inconsistent", "constrain", False] and study.outdated
    study.expect("calm", "down")
    assert calm() == ["consistent", "keep", False] and not study.outdated  # the constraint has lapsed
    study.undo()
    study.undo("calm")
    assert calm() == ["inconsistent", "keep", False]
    study.undo()
    assert calm() == ["inconsistent", "", True]
    assert len(Path("s/study/decisions.jsonl").read_text().splitlines()) == 6


def test_several_expectations_are_set_and_undone_at_once():
    study = trained_study()
    study.expect(["calm", "worry"], -1)
    assert set(study.history.decisions["feature"]) == {"calm", "worry"}
    study.undo(numbers=study.history.decisions.index)
    assert study.history.decisions.empty


def test_keeping_answers_one_verdict_only():
    study = trained_study()
    study.decide("worry", "keep")
    study.expect({"worry": -1, "sex": "male", "sleep": 0, "*": -1})
    assert set(study.pending.index) == {"calm", "worry", "sex"}
    assert study.findings.loc[["sleep", "tense"], "expected"].tolist() == [0, 1]


def test_a_constraint_reaches_the_model():
    study = trained_study()
    study.decide("calm", "constrain")
    assert study.audit.findings.at["calm", "effect"] < -0.1
    assert study.retrain().findings.at["calm", "effect"] >= -1e-12
    assert study.pending.empty
    with pytest.raises(whyso.InputError, match="cannot be held"):
        study.configure(model="boosting")


def test_held_out_rows_steer_nothing_from_the_audit_on():
    table, results = questionnaire(), []
    for folder in ("a", "b"):
        table.to_csv(f"{folder}.csv", index=False)
        Path("e.csv").write_text("feature,direction\n*,+1\nsleep,-1\n")
        cli(f"audit {folder}.csv --target risk --expect e.csv --model linear --seed 3 --out {folder}")
        assert "example.org" not in Path(folder, "audit.json").read_text()
        study = whyso.Study(folder)
        written = pd.read_csv(f"{folder}/findings.csv", index_col=0)
        assert written["verdict"].to_dict() == study.findings["verdict"].to_dict()
        np.testing.assert_allclose(written["effect"], study.audit.findings["effect"])
        study.configure(oversample=True, search=True)
        study.retrain()
        results.append((written, study.rounds, study.finish().final))
        held, others = study.records.origin.held_out.X.index, questionnaire(seed=1).drop(columns="risk")
        table.loc[held, others.columns] = others.loc[held].assign(sleep=lambda rows: rows["sleep"] + 50)
    (written, rounds, final), (written_b, rounds_b, final_b) = results
    pd.testing.assert_frame_equal(written, written_b)
    for one, other in zip(rounds, rounds_b, strict=True):
        assert_identical(one, replace(other, columns=one.columns))  # which describes the whole table
    assert final_b.at["accuracy", "model"] < 0.5 < final.at["accuracy", "model"]


WITHOUT_WHYSO = """
import pickle, sys
sys.modules["whyso"] = None
import pandas as pd, skops.io
rows = pd.read_csv("raw.csv").drop(columns="risk")
safe = skops.io.load("m.skops", trusted=skops.io.get_untrusted_types(file="m.skops"))
for model in (safe, pickle.load(open("m.pkl", "rb"))):
    print(*model.predict_proba(rows)[:, 0])
"""


def test_the_exported_model_reads_raw_rows_where_whyso_cannot_be_imported():
    raw, rng = questionnaire(), np.random.default_rng(0)
    raw["tense"] = [
        rng.choice({"yes": ["Yes", "Y", "TRUE", " yes"], "no": ["no", "N"]}[it]) for it in raw["tense"]
    ]
    raw["worry"] = (
        raw["worry"].mask(rng.random(400) < 0.3, raw["worry"].str.upper()).mask(raw.index % 19 == 0)
    )
    raw["calm"] = raw["calm"].mask(raw.index % 11 == 0, 99).mask(raw.index % 13 == 0, -9)
    raw["sleep"] = raw["sleep"].astype(object).mask(raw.index % 17 == 0, "?")
    raw["town"] = raw["town"].mask(raw.index % 7 == 0, "?").replace("Lima", "Lima ")
    raw["day"] = pd.Series(pd.date_range("2024-01-01", periods=400).astype(str)).mask(raw.index % 5 == 0)
    raw.to_csv("raw.csv", index=False)
    study = whyso.Study.create("s", "raw.csv", "risk", missing=[99, -9], model="linear")
    study.export("m.skops")
    study.export("m.pkl")
    assert study.audit.shap.backend == "pipeline + linear"
    done = subprocess.run([sys.executable, "-c", WITHOUT_WHYSO], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    clean = whyso.read_table("raw.csv", missing=[99, -9])
    assert clean["tense"].nunique() == 2 and clean["calm"].max() == 5
    wanted = study.model.predict_proba(clean)[:, 0]
    np.testing.assert_allclose(np.loadtxt(done.stdout.splitlines()), [wanted, wanted])


def test_precision_and_recall_are_scikit_learns():
    audit = trained_study().audit
    pairs = audit.confusion.stack()
    truth, said = zip(*pairs.index.repeat(pairs), strict=True)
    wanted = precision_recall_fscore_support(truth, said, labels=["low", "medium", "high"])
    np.testing.assert_allclose(audit.by_class, np.transpose(wanted))
    assert np.mean(np.equal(truth, said)) == pytest.approx(audit.scores.at["accuracy", "model"])


def test_the_loop_from_a_script_with_a_numeric_target():
    table = questionnaire().drop(columns="risk")
    table.to_csv("t.csv", index=False)
    Path("book.csv").write_text("type,code,label\nx,calm,I feel at ease\nx,other,Not asked\n")
    assert "a decision: none" in cli(
        "study start t.csv --target sleep --model linear --wording book.csv --out s"
    )
    cli("study expect s calm -1")
    cli("study expect s worry up")
    assert "a decision: 2" in cli("study status s --out f.csv")
    assert pd.read_csv("f.csv", index_col=0).at["calm", "question"] == "I feel at ease"
    assert "remove calm, worry" in cli("study decide s remove --verdict inconsistent")
    cli("study undo s worry")
    cli("study decide s constrain worry --note", "as the book says")
    assert "Round 2, with 5 features" in cli("study retrain s --model forest")
    assert "held-out rows" in cli("study finish s")
    cli("study export s --out m.skops")
    cli("study report s --out r.html")
    assert "as the book says" in Path("r.html").read_text()
    assert "Written" in cli("explain m.skops t.csv --method ale --out ale.csv")


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda s: s.decide("clam", "remove"), "Did you mean 'calm'"),
        (lambda s: s.decide(["calm", "email"], "remove"), "no feature 'email'"),
        (lambda s: s.decide("calm", "delete"), "no decision"),
        (lambda s: s.decide(s.findings.index, "remove"), "no feature to learn from"),
        (lambda s: s.decide("town", "constrain"), "no expected direction"),
        (lambda s: s.expect("town", 1), "no order"),
        (lambda s: s.expect("sex", 1), "name the one of"),
        (lambda s: s.expect("calm"), "Give the direction"),
        (lambda s: s.undo(), "nothing to undo"),
        (lambda s: s.configure(model="forrest"), "Did you mean 'forest'"),
        (lambda s: s.export("m.onnx"), "kind of model file"),
        (lambda s: s.export("m.skops", round=2), "no round 2"),
        (lambda s: s.describe({"x": "y"}), "none of the features"),
        (lambda s: whyso.Study("nowhere"), "holds no study"),
        (lambda s: whyso.Study.create("s", questionnaire(), "risk", expect=EXPECT), "exists already"),
        (lambda s: whyso.Study.create("t", questionnaire(), "sleep", oversample=True), "quantity"),
    ],
)
def test_bad_input_changes_nothing(act, message):
    study = trained_study()
    with pytest.raises(whyso.InputError, match=message):
        act(study)
    assert not Path("s/study/decisions.jsonl").read_text()


@pytest.mark.parametrize(("won", "clear"), [(1, False), (3, False), (8, True)])
def test_a_few_rows_won_are_no_clear_gain(won, clear):
    target = read_target(pd.Series(np.arange(100) % 2 == 0), None, None)
    first, last = (
        Answers.given(target, np.eye(2)[target.codes ^ (np.arange(100) < n)]) for n in (20, 20 - won)
    )
    change = scores(last, target.values, np.arange(100), 0, first).loc["accuracy"]
    assert change["change"] == pytest.approx(won / 100)
    assert (change["change_lower"] > 0) == (binomtest(won, won).pvalue < 0.05) == clear


def test_columns_of_every_dtype_and_true_or_false_classes():
    rng, rows = np.random.default_rng(0), 80
    gaps = rng.random(rows) < 0.2
    table = pd.DataFrame(
        {
            "count": pd.Series(rng.integers(9, size=rows), dtype="Int64").mask(gaps),
            "flag": pd.Series(rng.random(rows) < 0.5, dtype="boolean").mask(gaps),
            "band": pd.qcut(rng.normal(size=rows), 4),
            "wait": pd.to_timedelta(rng.integers(99, size=rows), "h"),
            "when": pd.date_range("2020", periods=rows, tz="Europe/Oslo"),
            "mixed": rng.choice(np.array([1, "a", 2.5], object), rows),
            "y": rng.random(rows) < 0.4,
        }
    )
    study = whyso.Study.create("s", table, "y", model="linear")
    audited = whyso.audit(table, "y", model="linear").model
    np.testing.assert_allclose(study.model.predict_proba(table), audited.predict_proba(table))
    session = Session(study)
    drawn = session.pictures(1)
    assert (
        drawn["model"][2]["labels"] == drawn["data"][2]["labels"] == [*map(str, table["band"].cat.categories)]
    )
    assert json.dumps([session.state(), session.pictures(1)], allow_nan=False).count("True") >= 2
