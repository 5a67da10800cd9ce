import datetime as dt
import decimal
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, shared
from test_contract import assert_identical

import whyso

CLEAN = "a,b,c\n1,2.5,x y\n2,,None\n3,-1.0,\n"


def read(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return whyso.read_table("t.csv")


def test_a_clean_file():
    expected = pd.DataFrame({"a": [1, 2, 3], "b": [2.5, np.nan, -1], "c": ["x y", "None", np.nan]})
    pd.testing.assert_frame_equal(read(CLEAN), expected)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        CLEAN.replace(",,", ",?,").replace(",\n", ",NA\n"),
        '"a","b\n","c"' + CLEAN[5:].rstrip(),
    ],
)
def test_other_ways_to_save_it(text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    "text", ["age;income, net\n30;1200,5\n40;900,25\n", "age\tincome, net\n30\t1200.5\n40\t900.25"]
)
def test_a_comma_in_a_name_is_no_delimiter(text):
    assert read(text).to_dict("list") == {"age": [30, 40], "income, net": [1200.5, 900.25]}


def test_na_among_country_codes_is_a_country():
    assert read("c,n\nNA,1\nDE,NA\nFR,2\nUS,3\n").count().tolist() == [4, 3]


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.integers(-(10**17), 10**17)), min_size=1))
def test_numbers_come_back_exactly(rows):
    frame = pd.DataFrame(rows, columns=["f", "i"])
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False)), frame, check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("a,b\n1,2\n1,2,3\n", "Expected 2 columns, got 3"),
        ("Survey,,\n" + CLEAN, "title"),
        ("Survey\n" + CLEAN, "Expected 1 columns"),
        ("a\n" + "1\n2\n" * 20 + "2O\n", "data row 41 has '2O'"),
        ("a\n" + "".join(f"{i}%\n" for i in range(30)), "data row 1 has '0%'"),
        ("a;b\n1.200;1\n3,5;2\n", "separate thousands"),
        ("a;b\n1.200;1\n950;2\n", "has 1.200"),
        ('a,b\n1,x\n2,"y\n3,z\n', "not closed, on line 3"),
        ('a,b\n1,"x\n2,y\n3,"z\n', "not closed, on line 2"),
        ("é,b\n1,2\n", "not UTF-8"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(whyso.InputError, match=message):
        read(text, "cp1252")


@pytest.mark.parametrize("name", ["tabular/titanic.csv", "tabular/adult.csv", "questionnaires/spi.csv"])
def test_real_files_as_pandas_reads_them(name):
    expected = pd.read_csv(shared(name), na_values="?").replace(r"\s+$", "", regex=True)
    pd.testing.assert_frame_equal(whyso.read_table(shared(name)), expected)


def odd_results():
    frame = pd.DataFrame(
        {
            "text": pd.Series(["a", None], dtype=object),
            "string": pd.array(["a", None], "string"),
            "whole": pd.array([2**60, None], "Int64"),
            "zoned": pd.to_datetime(["2020-03-01", None]).tz_localize("Europe/Oslo"),
            "day": [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
            "span": pd.to_timedelta([1, 2], "h"),
            "money": [decimal.Decimal("0.10"), decimal.Decimal("3")],
            "band": pd.cut([1, 9], [0, 5, 10]),
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            7: np.array([np.inf, np.nan], np.float32),
        }
    ).set_axis(pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["k", None]))

    def model(batch):
        return batch["text"].isna() * 2.0

    return {
        "shap": whyso.shap(model, frame, background=frame),
        "row": whyso.shap(model, frame, background=frame)[1],
        "pdp": whyso.pdp(model, frame, features=[*frame, ("day", "band")]),
    }


def test_every_dtype_is_stored_whole():
    for result in odd_results().values():
        whyso.save(result, "r.whyso")
        assert_identical(whyso.load("r.whyso"), result)


def test_files_of_format_1_open_whole():
    """tests/stored/1 was written by the first release, and is never written again."""
    audit = whyso.load(ROOT / "tests/stored/1/audit.whyso")
    assert audit.findings["verdict"].to_dict() == {"dose": "inconsistent", "site": "varies"}
    np.testing.assert_allclose(audit.shap.base + audit.shap.values.sum(axis=1), audit.shap.prediction)
    assert (audit.lime.fidelity.shape, audit.importance.by_class.shape) == ((15, 2), (2, 2))
    assert sorted(audit.ale["site"].grid) == ["east", "west"]
    whyso.report(audit, "audit.html")
    pairs = whyso.load(ROOT / "tests/stored/1/interactions.whyso")
    assert pairs.values[0, ..., 0].round(9).tolist() == [[0, 3, 0], [3, 0, 0], [0, 0, 5]]
    effects = whyso.load(ROOT / "tests/stored/1/pdp.whyso")
    assert effects["day", "band"].grid[1][0] == pd.Interval(0, 5)
    assert effects["text"].individual.tolist() == [[[0.0]], [[0.0]]]


def test_a_failed_save_keeps_the_earlier_file():
    result = whyso.shap(lambda X: X[:, 0], [[1]], background=[[0]])
    whyso.save(result, "r.whyso")
    frame = pd.DataFrame({"a": [b"x"]})
    with pytest.raises(whyso.InputError, match="Cannot store"):
        whyso.save(whyso.shap(lambda X: np.ones(len(X)), frame, background=frame), "r.whyso")
    assert_identical(whyso.load("r.whyso"), result)
    assert [path.name for path in Path().iterdir()] == ["r.whyso"]


def test_a_damaged_newer_or_pickled_file_is_refused():
    Path("damaged").write_text("PK")
    with zipfile.ZipFile("newer", "w") as archive:
        archive.writestr("result.json", json.dumps({"format": 99}))
    with zipfile.ZipFile("pickled", "w") as archive:
        archive.writestr("result.json", json.dumps({"format": 1, "result": {"array": "0.npy"}}))
        with archive.open("0.npy", "w") as file:
            np.save(file, np.array([{}], object))
    for name, message in (("damaged", "damaged"), ("newer", "newer whyso"), ("pickled", "allow_pickle")):
        with pytest.raises(whyso.InputError, match=message):
            whyso.load(name)
