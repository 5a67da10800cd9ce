import os
import pickle
import subprocess
import sys
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import ROOT, brute_shap, classifier, encoder, people, three_classes

import whyso
from whyso.app.cli import main

X, SCORE = people()
DATA = X.assign(y=three_classes(SCORE))


@pytest.fixture
def cli(monkeypatch, capsys):
    DATA.to_csv("data.csv", index=False)
    DATA[:3].to_csv("few.csv", index=False)
    DATA[:30].to_csv("some.csv", index=False)
    skops.io.dump(classifier(), "model.skops")

    def call(line, code=0):
        monkeypatch.setattr(sys, "argv", ["whyso", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return " ".join((err if code else out).split())

    return call


def test_the_audit_and_its_second_round(cli):
    DATA.rename(columns={"income": "=1+1"}).to_csv("data.csv", index=False)
    audit = "audit data.csv --target y --model linear --out out"
    assert str(Path("out/report.html")) in cli(audit)
    assert "'=1+1" in pd.read_csv("out/findings.csv", index_col="feature").index
    before = Path("out/report.html").read_bytes()

    blank = pd.read_csv("out/expectations.csv")
    assert blank["feature"].tolist() == ["age", "rating", "plan", "'=1+1"]
    blank.assign(direction=["-1", "+1", "paid", "+"]).to_csv("out/expectations.csv", index=False)
    filled = Path("out/expectations.csv").read_bytes()
    assert "exists already" in cli(f"{audit} --expect out/expectations.csv", 1)
    assert Path("out/report.html").read_bytes() == before
    assert "Review age" in cli(f"{audit} --expect out/expectations.csv --overwrite")
    assert pd.read_csv("out/findings.csv", index_col="feature").loc["age", "verdict"] == "inconsistent"
    cli(f"{audit} --overwrite")
    assert Path("out/expectations.csv").read_bytes() == filled


def test_the_audit_of_a_saved_model(cli):
    audit = "audit data.csv --target y --model model.skops --out out"
    assert "in-sample rows" in cli(audit)
    assert "held-out rows" in cli(f"{audit} --held-out --overwrite")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("options", "same"),
    [
        ("shap --background some.csv", lambda: whyso.shap(classifier(), X, background=X[:30])),
        (
            "lime --background some.csv --budget 200 --output low",
            lambda: whyso.lime(classifier(), X, background=X[:30], budget=200, output="low"),
        ),
        ("ale", lambda: whyso.ale(classifier(), X)),
        ("pdp --feature age --feature city", lambda: whyso.pdp(classifier(), X, features=["age", "city"])),
        (
            "permutation_importance --target y",
            lambda: whyso.permutation_importance(classifier(), X, DATA["y"]),
        ),
    ],
)
def test_explain_writes_what_python_gives(cli, suffix, options, same):
    cli(f"explain model.skops data.csv --out out.{suffix} --method {options}")
    written, expected = whyso.read_table(f"out.{suffix}"), same().to_frame().select_dtypes(float)
    np.testing.assert_allclose(written[expected.columns], expected, atol=1e-9)


CATEGORIES = X.astype({"city": "category"})
FILLED = X.fillna({"city": "Oslo"})


def test_each_boosters_own_file(cli):
    y = SCORE > 0
    trees = xgboost.XGBClassifier(
        n_estimators=60, learning_rate=1, enable_categorical=True, early_stopping_rounds=9
    )
    trees.fit(CATEGORIES[:200], y[:200], eval_set=[(CATEGORIES[200:], y[200:])], verbose=False).save_model(
        "m.json"
    )
    leaves = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(CATEGORIES, y)
    leaves.booster_.save_model("m.txt")
    cats = catboost.CatBoostClassifier(10, cat_features=["city", "plan"], verbose=0).fit(FILLED, y)
    cats.save_model("m.cbm")
    for file, model, rows in (
        ("m.json", trees, CATEGORIES),
        ("m.txt", leaves, CATEGORIES),
        ("m.cbm", cats, FILLED),
    ):
        rows[:2].to_csv("few.csv", index=False)
        rows[:30].to_csv("some.csv", index=False)
        cli(
            f"explain {file} few.csv --background some.csv --method shap --scale probability --out {file}.csv"
        )
        expected = brute_shap(model.predict_proba, rows[:2], rows[:30])
        np.testing.assert_allclose(
            pd.read_csv(f"{file}.csv")[list(X)], expected.swapaxes(1, 2).reshape(4, 5), atol=1e-6
        )


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(encoder(), RandomForestClassifier(5)),
        make_pipeline(encoder(), HistGradientBoostingClassifier(max_iter=5)),
        make_pipeline(encoder(), xgboost.XGBClassifier(n_estimators=5)),
    ],
)
def test_stock_models_load_from_skops_unasked(cli, model):
    skops.io.dump(model.fit(X, SCORE > 0), "m.skops")
    assert "Written" in cli("explain m.skops data.csv --method ale --out o.csv")


@pytest.mark.parametrize("read", [pd.read_csv, whyso.read_table])
def test_texts_are_read_as_the_model_was_trained(cli, read):
    Path("t.csv").write_text("job\n" + "?\n a\nNone\nb\n" * 5)
    rows = read("t.csv")
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge(1e-9)).fit(rows, [1, 2, 3, 4] * 5)
    skops.io.dump(model, "m.skops")
    cli("explain m.skops t.csv --background t.csv --method shap --out o.csv")
    np.testing.assert_allclose(pd.read_csv("o.csv")["prediction"], [1, 2, 3, 4] * 5, atol=1e-4)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def doubled(batch):
    return batch * 2


def test_no_code_runs_from_a_file_unasked(cli):
    explain = "data.csv --method ale --out o.csv --overwrite"
    for name in ("trap.pkl", "trap.skops", "trap.json", "trap.bin"):
        Path(name).write_bytes(pickle.dumps(Trap()))
        assert name in cli(f"explain {name} {explain}", 1)
    assert not Path("sprung").exists()
    Path("model.pkl").write_bytes(pickle.dumps(classifier()))
    assert "--allow-pickle" in cli(f"explain model.pkl {explain}", 1)
    cli(f"explain model.pkl {explain} --allow-pickle")
    skops.io.dump(make_pipeline(encoder(), FunctionTransformer(doubled), Ridge()).fit(X, SCORE), "own.skops")
    assert "test_cli.doubled" in cli(f"explain own.skops {explain}", 1)
    cli(f"explain own.skops {explain} --trust test_cli.doubled")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit data.csv --target ratng --out o", "Did you mean 'rating'"),
        ("audit nothing.csv --target y --out o", "Cannot read nothing.csv"),
        ("audit data.csv --target y --out data.csv", "Cannot write"),
        ("audit data.csv --target y --out o --model mpl", "Did you mean 'mlp'"),
        ("audit data.csv --target y --out o --expect data.csv", "feature and direction"),
        ("explain model.skops data.csv --method shap --out o.csv", "needs --background"),
        ("explain model.skops data.csv --method ale --budget 9 --out o.csv", "--budget has no meaning"),
        ("explain model.skops data.csv --method ale --out o.txt", ".csv or .parquet"),
        ("explain model.skops data.csv --method ale --out data.csv --overwrite", "is an input"),
        ("explain model.skops data.csv --method shapp --out o.csv", "Did you mean 'shap'"),
        ("explain model.skops data.csv --method ale --target age --out o.csv", "lacks 'age'"),
        (
            "explain model.skops data.csv --method shap --column city --target y --out o.csv",
            "--target has no",
        ),
    ],
)
def test_bad_input_is_one_error_and_writes_nothing(cli, line, message):
    before = sorted(Path().iterdir())
    assert message in cli(line, 1)
    assert sorted(Path().iterdir()) == before


def test_the_demo_finds_its_planted_mistake():
    ran = subprocess.run([sys.executable, ROOT / "examples/demo.py", "d"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "Review HDL cholesterol:" in ran.stdout
    assert Path(ran.stdout.split()[-1]).exists()


@pytest.mark.parametrize(
    "levels", [[10, 20, 30], ["01", "02", "03"], ["None", "NA", "x"], ["True", "False"], ["1", "2", "3+"]]
)
@pytest.mark.parametrize("file", ["m.json", "m.txt", "m.cbm", "m.skops"])
def test_categories_that_look_like_something_else(cli, levels, file):
    rows = pd.DataFrame(
        {"a  b" if file != "m.txt" else "a": SCORE, "c": pd.Categorical(np.resize(levels, 300))}
    )
    y = rows["c"].cat.codes * 3.0 + SCORE
    if file == "m.json":
        (model := xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(rows, y)).save_model(file)
    elif file == "m.txt":
        (model := lightgbm.LGBMRegressor(n_estimators=9, verbose=-1).fit(rows, y)).booster_.save_model(file)
    elif file == "m.cbm":
        (model := catboost.CatBoostRegressor(20, cat_features=["c"], verbose=0).fit(rows, y)).save_model(file)
    else:
        steps = ColumnTransformer(
            [("c", OneHotEncoder(handle_unknown="ignore"), ["c"])], remainder="passthrough"
        )
        skops.io.dump(model := make_pipeline(steps, Ridge()).fit(rows, y), file)
    rows[:2].to_csv("few.csv", index=False)
    rows.to_csv("some.csv", index=False)
    cli(f"explain {file} few.csv --background some.csv --method shap --out o.csv")
    written = pd.read_csv("o.csv")
    np.testing.assert_allclose(written["prediction"], model.predict(rows[:2]), atol=1e-5)
    np.testing.assert_allclose(written["base"], model.predict(rows).mean(), atol=1e-5)


def test_explain_by_cover_and_in_pairs(cli):
    model = xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(CATEGORIES, SCORE)
    model.save_model("m.ubj")
    cli(
        "explain m.ubj data.csv --method shap_interactions --background cover --top 2 --out o.csv "
        "--stderr e.csv"
    )
    expected = whyso.shap_interactions(model, CATEGORIES, background="cover", top=2).to_frame()
    np.testing.assert_allclose(pd.read_csv("o.csv")[expected.columns], expected, atol=1e-6)
    assert not pd.read_csv("e.csv")[expected.columns].any(axis=None)


def test_every_command_takes_the_reading_options(cli):
    typed = DATA.assign(age=DATA["age"].fillna(-9), y=DATA["y"].str.upper().mask(DATA.index < 2))
    Path("t.csv").write_text("a;b;c;d;e;f\n" + typed.to_csv(sep=";", decimal=",", index=False))
    options = "t.csv --target Y --header 2 --missing age=-9"
    out = cli(f"audit {options} --order Oslo,Pune,Lima --model linear --out o")
    assert "age: numbers; decimal comma; missing: -9" in out
    assert "city: in order: Oslo < Pune < Lima" in out
    out = cli(f"explain model.skops {options} --method importance --out o.csv")
    assert "Left out 2 of the 300 rows" in out
    assert "age: numbers; decimal comma; missing: -9" in out
    expected = (
        whyso.permutation_importance(classifier(), X[2:], DATA["y"][2:]).to_frame().select_dtypes(float)
    )
    np.testing.assert_allclose(pd.read_csv("o.csv")[expected.columns], expected, atol=1e-9)


def test_names_and_values_stay_text(cli):
    names = {"age": "<script>x</script>", "rating": r"$\frac$ [bold]a[/b]", "income": "@SUM(A1)\x1b[2J"}
    cities = {"Oslo": "=1+1", "Lima": "<img src=x>", "Pune": "$x^$"}
    DATA.replace({"city": cities}).rename(columns=names).to_csv("t.csv", index=False)
    out = cli("audit t.csv --target y --model linear --out o")
    assert names["rating"] in out
    assert "\x1b" not in out
    page = Path("o/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<img src=x" not in page
    for name in ("findings", "expectations"):
        cells = pd.read_csv(f"o/{name}.csv").select_dtypes(exclude="number").stack().dropna()
        assert not cells.str.match("[=+@-]").any()
