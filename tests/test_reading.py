"""A file's form: its format, encoding, dialect and layout."""

import bz2
import datetime as dt
import gzip
import json
import lzma
import threading
import zipfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.csv
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import whyso
from whyso.tables import limits
from whyso.tables.options import checked
from whyso.tables.write import write_table

CLEAN = "a,b,c\n1,2.5,x é\n2,,None\n3,-1.0,\n"
FRAME = pd.DataFrame({"a": [1, 2, 3], "b": [2.5, np.nan, -1], "c": ["x é", "None", np.nan]})
same = pd.testing.assert_frame_equal


def read(content, saved_in="utf-8", **reading):
    Path("t.csv").write_bytes(content.encode(saved_in))
    return whyso.read_table("t.csv", **reading)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ", ").replace("x é", '"x é"'),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        "a,b,c\n" + CLEAN[6:].replace("\n", ",\n"),
        ",,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("\n2", "\n  \n,,\n2"),
        CLEAN.replace(",,", ",?,").replace(",\n", ",NA\n"),
        '"a","b\n","c"' + CLEAN[5:].rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Survey,,\n" + CLEAN,
        "Survey; wave 2\n\n" + CLEAN,
        "Survey\nExported by,Ann\n\n" + CLEAN,
        "Oslo,,\n\n" + CLEAN.replace("c\n", "c\n\nyears,kg,\n\n"),
        "# by hand, 2024\n" + CLEAN,
        CLEAN + "\nSource: our own survey\n",
        CLEAN + "Total,1.5,\n",
        CLEAN.replace("\n2", "\na,b,c\n2"),
        CLEAN.replace("c\n", "c\nyears,kg,\n"),
    ],
)
def test_ways_to_save_one_table(text):
    same(read(text), FRAME)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig", "cp1252"])
def test_encodings_that_need_no_option(encoding):
    same(read(CLEAN, encoding), FRAME)


@given(st.text(st.characters(categories=["L", "S", "N"]), min_size=1, max_size=30))
def test_no_text_is_too_odd_for_utf8(word):
    assert read(f"n,w\n1,{word}\n", text="w").at[0, "w"] == word


def test_other_encodings_are_named():
    text = "возраст;пол\n1;мужской\n2;женский\n"
    with pytest.raises(whyso.InputError, match="--encoding"):
        read(text, "cp1251")
    assert list(read(text, "cp1251", encoding="cp1251")) == ["возраст", "пол"]


def test_every_format():
    for suffix, module in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        Path(f"t.csv.{suffix}").write_bytes(module.compress(CLEAN.encode()))
    with zipfile.ZipFile("t.ZIP", "w") as archive:
        archive.writestr("export/t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
    FRAME.to_parquet("t.parquet")
    pyreadstat.write_sav(FRAME.fillna({"c": ""}), "t.sav")
    workbook(data=[[], [None, "Survey"], [None, *FRAME], *([None, *row] for row in FRAME.to_numpy())])
    for path in Path().iterdir():
        same(whyso.read_table(path), FRAME)
    assert len(list(Path().iterdir())) == 7


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "csv.xz", "csv.bz2", "zip", "xlsx", "sav", "parquet"])
@pytest.mark.parametrize(
    "content",
    [b"", bytes(range(256)) * 9, gzip.compress(CLEAN.encode(), mtime=0)[:-9], None],
    ids=["empty", "binary", "cut short", "absent"],
)
def test_a_damaged_or_absent_file(suffix, content):
    if content is not None:
        Path(f"t.{suffix}").write_bytes(content)
    with pytest.raises(whyso.InputError, match=f"t.{suffix}"):
        whyso.read_table(f"t.{suffix}")


@pytest.mark.parametrize(
    "text", ["age;income, net\n30;1200,5\n40;900,25\n", "age\tincome, net\n30\t1200.5\n40\t900.25"]
)
def test_a_comma_in_a_name_is_no_delimiter(text):
    assert read(text).to_dict("list") == {"age": [30, 40], "income, net": [1200.5, 900.25]}


def test_blank_double_and_numbered_names():
    assert list(read(",a,a,a (1)\n0,1,2,3\n")) == ["Unnamed: 0", "a (2)", "a (3)", "a (1)"]
    assert list(read(",a\n0,1\n1,5\n")) == ["Unnamed: 0", "a"]
    assert list(read("0,1,2\n5,3,1\n2,2,2\n")) == ["0", "1", "2"]
    assert list(read("land,2019,2020\nPeru,3,1\nChad,2,2\n")) == ["land", "2019", "2020"]
    assert read("5,3\n2,2\n", header=0).to_dict("list") == {"column 1": [5, 2], "column 2": [3, 2]}
    same(read("x,y,z\n\n" + CLEAN, header=3), FRAME)


def test_qualtrics():
    ids = ",".join(f'"{{""ImportId"":""QID{j}""}}"' for j in range(3))
    for extra in (f"Age?,Weight?,<b>Why</b>?\n{ids}\n", "Age?,Weight?,<b>Why</b>?\n"):
        frame = read(CLEAN.replace("c\n", f"c\n{extra}"))
        same(frame, FRAME)
        assert frame[:2].attrs["wording"] == {"a": "Age?", "b": "Weight?", "c": "Why?"}
    frame.to_parquet("t.parquet")
    assert whyso.read_table("t.parquet").attrs["wording"]["b"] == "Weight?"


def test_surveymonkey():
    frame = read(
        "Respondent ID,Smoke?,Rate us,,Why?\n"
        ",Response,Price,Speed,Open-Ended Response\n7,No,1,2,x\n8,No,3,4,y\n"
    )
    assert list(frame) == ["Respondent ID", "Smoke?", "Rate us - Price", "Rate us - Speed", "Why?"]
    assert frame["Rate us - Speed"].tolist() == [2, 4]


def test_groups_above_the_names():
    frame = read("Body,,Mind\n" + CLEAN)
    same(frame, FRAME)
    assert frame.attrs["wording"]["b"] == "Body - b"


def test_a_first_or_last_row_of_data_is_not_taken_for_anything_else():
    assert len(read("a,b,c\nx,refused,refused\nx,1,2\ny,3,4\nx,5,6\n", missing="refused")) == 4
    assert len(read("outcome,n\nResponse,1\nNone,2\nPartial,3\n")) == 3
    assert len(read("rating,n\n" + "Good,1\nPoor,2\n" * 9 + "Average,3\n")) == 19


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n", "no rows"),
        ("a,b\n1,2\n1,2,3\n", "has 2 columns, but this row has 3: '1,2,3'"),
        ("a,b,c\n1,2,3\n1,2\n", "has 3 columns, but this row has 2"),
        ("a,b\nr1,1,2\nr2,3,4\n", "has 2 names, but its rows have 3"),
        ("x\n1,5\n2,5\n", "looks like data"),
        ("a fine film\t1\ndull\t0\ngreat\t1\n", "looks like data"),
        ("39,male,2.5\n50,female,1.5\n28,male,3\n", "looks like data.*--header"),
        ('a,b\n1,x\n2,"y\n3,z\n', "not closed, on line 3"),
        ('a,b\n1,"x\n2,y\n3,"z\n', "not closed, on line 2"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(whyso.InputError, match=message):
        read(text)


def test_sheets_and_their_cells():
    rows = [["x", "day", "ok", "typed"], [1.234, dt.date(2024, 2, 1), True, "2,5"]]
    rows += [[5, dt.datetime(2024, 2, 2, 8), False, 1.234]]
    frame = whyso.read_table(workbook(notes=[["Read me"]], data=rows))
    assert frame.to_dict("list") == {
        "x": [1.234, 5],
        "day": [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-02 08:00")],
        "ok": [True, False],
        "typed": [2.5, 1.234],
    }
    with pytest.raises(whyso.InputError, match=r"'first', 'Second'.*--sheet"):
        whyso.read_table(workbook(first=[["a", "b"], [1, 2]], Second=rows))
    for sheet in ("second", 2, "2"):
        same(whyso.read_table("t.xlsx", sheet=sheet), frame)


def test_spss_labels_and_missing_codes():
    pyreadstat.write_sav(
        pd.DataFrame({"school": [2, 1, 9, 3], "smokes": [1, 2, 2, 1], "pain": [0, 4, 10, -1]}),
        "t.sav",
        column_labels=["Highest school?", None, None],
        variable_value_labels={
            "school": {1: "Primary", 2: "College", 3: "Doctor", 9: "Refused"},
            "smokes": {1: "Yes", 2: "No"},
            "pain": {0: "none", 10: "worst"},
        },
        missing_ranges={"school": [9], "pain": [{"lo": -9, "hi": -1}]},
        variable_measure={"school": "ordinal", "smokes": "ordinal"},
    )
    frame = whyso.read_table("t.sav")
    assert frame["school"].cat.codes.tolist() == [1, 0, -1, 2]
    assert frame["smokes"].tolist() == ["Yes", "No", "No", "Yes"]
    np.testing.assert_array_equal(frame["pain"], [0, 4, 10, np.nan])
    assert frame.attrs["wording"] == {"school": "Highest school?"}
    assert whyso.read_table("t.sav", missing={"school": 3})["school"].count() == 2


def test_options_survive_json_and_idle_ones_are_refused():
    options = checked(
        {"missing": {"a": np.int64(2)}, "order": ("None", "x é"), "delimiter": None, "text": ()}
    )
    assert options == checked(json.loads(json.dumps(options)))
    assert options == {"missing": [["a", ["2"]]], "order": [["*", ["None", "x é"]]]}
    for reading, message in (
        ({"sheet": 1}, "no meaning"),
        ({"decimals": ","}, "Did you mean 'decimal'"),
        ({"header": 0, "wording_rows": 1}, "below the names"),
        ({"dates": "ymd"}, "'dmy' or 'mdy'"),
        ({"encoding": "base64"}, "no encoding"),
        ({"missing": {"d": 9}}, "no column 'd'"),
        ({"order": {"c": ["None"]}}, "lacks 'x é'"),
    ):
        with pytest.raises(whyso.InputError, match=message):
            read(CLEAN, **reading)


def test_only_a_path_is_read():
    with pytest.raises(whyso.InputError, match="path of a file, got DataFrame"):
        whyso.read_table(pd.DataFrame({"a": [1]}))


@pytest.mark.parametrize("name", ["small.csv", "large.csv", "typed.parquet"])
def test_a_date_as_a_missing_code(monkeypatch, name):
    if name == "large.csv":
        monkeypatch.setattr("whyso.tables.parser.LARGE", 10)
    days = pd.to_datetime(["2020-01-01", "1900-01-01", "2021-05-06"])
    write_table(pd.DataFrame({"day": days, "self": ["a", "b", "c"]}), name)
    table = whyso.read_table(name, missing=["1900-01-01", 2020])
    assert table["day"].isna().tolist() == [False, True, False]


def test_limits(monkeypatch):
    with pytest.raises(whyso.InputError, match="over 20,000 columns"):
        read("a," * 20_000 + "a\n")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("far.xlsx")
    with pytest.raises(whyso.InputError, match="spans 1,048,576 rows and 16,384 columns"):
        whyso.read_table("far.xlsx")

    monkeypatch.setattr(limits, "MOST_BYTES", 2**20)
    text = b"a,b\n" + b"1,2\n" * 2**18
    Path("t.csv").write_bytes(text)
    Path("t.csv.gz").write_bytes(gzip.compress(text))
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    workbook(data=[["a"], *[["x" * 30_000]] * 40])
    pd.DataFrame({"a": np.random.default_rng(0).random(2**17)}).to_parquet("t.parquet")
    for name in ("t.csv", "t.csv.gz", "t.zip", "t.xlsx", "t.parquet"):
        with pytest.raises(whyso.InputError, match="more than 1 MiB"):
            whyso.read_table(name)


@pytest.mark.parametrize("name", ["tabular/titanic.csv", "tabular/adult.csv", "questionnaires/spi.csv"])
def test_real_files_as_pandas_reads_them(name):
    expected = pd.read_csv(shared(name), na_values="?").replace(r"\s+$", "", regex=True)
    same(whyso.read_table(shared(name)), expected)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("spss_survey.sav", "semicolon_decimal_comma.csv"),
        ("limesurvey_patrimoine.xlsx", "derived_cp1252_patrimoine.csv"),
    ],
)
def test_real_exports_of_one_survey_agree(one, other):
    same(whyso.read_table(shared(f"messy/{one}")), whyso.read_table(shared(f"messy/{other}")))


@pytest.mark.parametrize(("name", "extra"), [("qualtrics_consensus", [1, 2]), ("surveymonkey_steak", [1])])
def test_real_exports_with_extra_headers(name, extra):
    path = shared(f"messy/{name}.csv")
    frame = whyso.read_table(path)
    dates = list(frame.select_dtypes("datetime"))
    expected = pd.read_csv(path, skiprows=extra, parse_dates=dates)
    same(frame, expected.set_axis(frame.columns, axis=1), check_dtype=False)


@pytest.mark.parametrize(
    "end",
    [
        "",
        ",,,,,\n",
        "NA,NA,,,,\n",
        "1.5,?,Total,2024-01-01,x, NA\n",
        ",3,Total,,,\n",
        "1,2,a,2024-01-01,7,b\n",
    ],
)
def test_a_large_file_is_read_as_a_small_one_is(monkeypatch, end):
    rng, rows = np.random.default_rng(0), 25_000
    text = pd.DataFrame(
        {
            "whole": rng.choice(["1", "-2", "NA"], rows),
            "real": rng.normal(size=rows),
            "answer": rng.choice(["Yes", "y", "No", "?"], rows),
            "day": pd.date_range("2020-01-01", periods=rows, freq="h"),
            "code": [f" c{i}" if i % 9000 else "n/a" for i in range(rows)],
            "note": [f"remark {i}" for i in range(rows)],
        }
    ).to_csv(index=False)
    with monkeypatch.context() as patch:
        patch.setattr("whyso.tables.columns.plain_column", lambda *_: None)
        slow = read(text + end)
    for module in ("content", "parser"):
        monkeypatch.setattr(f"whyso.tables.{module}.LARGE", 1000)
    quick = read(text + end)
    same(quick, slow, check_exact=True)
    quick.iloc[0] = quick.iloc[1]


@pytest.mark.parametrize("late", [0, 2], ids=["the bytes", "the row handler"])
@pytest.mark.parametrize("last", ["1,2\n", "1,2,3\n"])
def test_a_read_waits_for_what_arrows_threads_still_hold(late, last, monkeypatch):
    """A thread that drops one of Python's objects while the program ends aborts it."""
    held, parse = [], pyarrow.csv.read_csv

    def slow_to_let_go(*args):
        held.append(args[late])
        threading.Timer(0.1, held.clear).start()
        try:
            return parse(*args)
        finally:
            del args

    monkeypatch.setattr(pyarrow.csv, "read_csv", slow_to_let_go)
    with pytest.raises(whyso.InputError, match="this row has 3") if "3" in last else nullcontext():
        read("a,b\n" + "1,2\n" * 200 + last)
    assert not held
