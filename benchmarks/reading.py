"""Reading files: beside pandas, at two sizes, and past the limits."""

import bz2
import gzip
import json
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import whyso
from benchmarks.clock import once
from benchmarks.common import adult, line, spi
from whyso.tables.limits import MOST_BYTES

# A process of its own, which starts its child small: a child inherits the peak memory of its parent.
LAUNCH = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]], check=True)"
MEASURE = """
import json, resource, sys, time, whyso
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
read = whyso.read_table
before, start = peak(), time.perf_counter()
try:
    outcome = "{:,} cells".format(read(sys.argv[1]).size)
except whyso.InputError as error:
    outcome = "refused: " + str(error).removeprefix(sys.argv[1])[:50].strip()
print(json.dumps([time.perf_counter() - start, peak() - before, outcome]))
"""
SHEET = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'


def reading() -> None:
    with tempfile.TemporaryDirectory() as name:
        for part in (_beside_pandas, _two_sizes, _past_the_limits):
            part(Path(name))


def _save(frame: pd.DataFrame, path: Path, size: float) -> None:
    """Its rows again and again, up to ``size`` bytes."""
    header, rows = frame.to_csv(index=False).encode().split(b"\n", 1)
    path.write_bytes(header + b"\n" + rows * round(size / len(rows)))


def _beside_pandas(folder: Path) -> None:
    path, rng = folder / "clean.csv", np.random.default_rng(0)
    for name, frame in {
        "decimals": pd.DataFrame(rng.normal(size=(20_000, 20)).round(6)).add_prefix("x"),
        "questionnaire": spi().astype("Int64"),
        "numbers and categories": adult()[0],
        "identifiers, dates and text": None,
    }.items():
        if frame is None:  # no row repeats
            ids = pd.Series(rng.permutation(1_150_000)).astype(str)
            moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(ids.astype(int) * 7, "s")
            texts = {"id": "R_" + ids, "at": moments.astype(str), "mail": "person" + ids + "@example.org"}
            table = pa.table(texts | {"note": "a remark on " + ids, "x": rng.integers(10**6, size=len(ids))})
            pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
        else:
            _save(frame, path, 1e8)
        turns = [[once(partial(read, path))[0] for read in (whyso.read_table, pd.read_csv)] for _ in range(7)]
        ours, theirs = np.min(turns, axis=0)
        line(f"{path.stat().st_size / 1e6:.0f} MB of {name}", ours, "pandas.read_csv", theirs)


def _measure(work: str, path: Path) -> None:
    seconds, memory, outcome = json.loads(
        subprocess.check_output([sys.executable, "-c", LAUNCH, MEASURE, path])
    )
    print(f"{work:50} {seconds:6.2f} s {memory:6.0f} MB  {outcome}", flush=True)
    path.unlink()


def _two_sizes(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for rows in (50_000, 500_000):
        amounts = pd.Series(rng.integers(10**5, 10**8, rows))
        days = pd.date_range("2020-01-01", periods=999).strftime("%d.%m.%Y")
        typed = {
            "amount": [f"{n // 100:,}".replace(",", ".") + f",{n % 100:02} €" for n in amounts],
            "day": rng.choice(days, rows),
            **{f"a{j}": rng.choice(["Yes", "yes", "Y", "No", "?"], rows) for j in range(9)},
            **{f"q{j}": rng.integers(1, 6, rows) for j in range(9)},
        }
        path = folder / "typed.csv"
        pyarrow.csv.write_csv(pa.table(typed), path, pyarrow.csv.WriteOptions(delimiter=";"))
        _measure("CSV as typed", path)
        pyarrow.csv.write_csv(pa.table({f"x{j}": rng.normal(size=rows).round(6) for j in range(20)}), path)
        _measure("clean CSV", path)
        row = (
            "<row r='{0}'>"
            + "".join(f"<c r='{chr(65 + j)}{{0}}'><v>{{{j + 1}}}</v></c>" for j in range(20))
            + "</row>"
        )
        _measure("xlsx", _workbook(folder, (row.format(i + 1, *range(i, i + 20)) for i in range(rows + 1))))


def _workbook(folder: Path, rows: object, texts: str = "") -> Path:
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r" Type="' + office + '/{}" Target="{}"/></Relationships>'
    with zipfile.ZipFile(path := folder / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/1.xml"))
        sheets = '<sheets><sheet name="s" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{office}">{sheets}</workbook>')
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{texts}</t></si></sst>")
        with book.open("xl/worksheets/1.xml", "w", force_zip64=True) as sheet:
            for part in (SHEET, *rows, "</sheetData></worksheet>"):
                sheet.write(part.encode())
    return path


def _past_the_limits(folder: Path) -> None:
    block, blocks = b"1,2\n" * 2**20, MOST_BYTES // 2**22 + 1
    for suffix, module in (("gz", gzip), ("bz2", bz2)):
        (path := folder / f"t.csv.{suffix}").write_bytes(module.compress(block) * 10 * blocks)
        _measure(f"10 GiB in .{suffix}", path)
    with (
        zipfile.ZipFile(path := folder / "t.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("t.csv", "w") as member,
    ):
        member.writelines([block] * blocks)
    _measure("over 1 GiB in .zip", path)
    _measure("over 1 GiB in .xlsx", _workbook(folder, [" " * 2**22] * blocks))
    corners = [f"<row><c r='{place}'><v>1</v></c></row>" for place in ("A1", "XFD1048576")]
    _measure("an .xlsx with a cell in the far corner", _workbook(folder, corners))
    copies = ["<row><c t='s'><v>0</v></c></row>" * 10**6]
    _measure("an .xlsx with 30 GB of one shared text", _workbook(folder, copies, "x" * 30_000))
    (path := folder / "wide.csv").write_bytes(b"a," * 10**7)
    _measure("ten million columns", path)
