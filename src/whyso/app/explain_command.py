"""``whyso explain``"""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whyso.app.jobs.job import explain
from whyso.app.jobs.listing import is_several
from whyso.app.jobs.outcome import Job
from whyso.app.jobs.work import METHODS as BY_ROW
from whyso.app.model_files import load_model
from whyso.app.result_table import result_table
from whyso.app.terminal import paragraph, readings, say
from whyso.app.typed_options import resolved
from whyso.core.errors import InputError, UnknownName, unknown, whole
from whyso.core.files import check_free
from whyso.core.results import Attribution, Interactions
from whyso.core.results.surrogates import Surrogate
from whyso.core.words import number
from whyso.engine.model import offers
from whyso.methods.ale import ale
from whyso.methods.causal.ace import ace
from whyso.methods.changes.counterfactuals import counterfactuals
from whyso.methods.importance import permutation_importance
from whyso.methods.interactions import shap_interactions
from whyso.methods.lime import lime
from whyso.methods.pdp import pdp
from whyso.methods.rules.anchors import anchors
from whyso.methods.rules.beta import beta
from whyso.methods.rules.trepan import trepan
from whyso.methods.shap import shap
from whyso.methods.subsets import sufficient_subsets
from whyso.refine.user_model import background_for, how_read, model_frame, read_for
from whyso.tables.options import Reading, checked
from whyso.tables.read import load
from whyso.tables.spelling import match
from whyso.tables.write import FORMATS, check_format, write_table

_METHODS: dict[str, Callable[..., Any]] = {
    method.__name__: method
    for method in (
        shap,
        shap_interactions,
        lime,
        anchors,
        counterfactuals,
        trepan,
        beta,
        ale,
        pdp,
        ace,
        permutation_importance,
    )
} | {"sis": sufficient_subsets}
_ALIASES = dict.fromkeys(["importance", "permutation"], "permutation_importance")
_ALIASES |= dict.fromkeys(["subsets", "sufficient_subsets"], "sis")


def run(
    *,
    model: Path,
    data: Path,
    method: str,
    out: str,
    target: str | None,
    stderr: Path | None,
    report: Path | None,
    feature: list[str] | None,
    column: str | None,
    allow_pickle: bool,
    trust: list[str] | None,
    overwrite: bool,
    ids: list[str] | None,
    scheduler: str | None,
    partition_rows: int | None,
    reading: dict[str, Any],
    **given: Any,
) -> None:
    name = method.lower().replace("-", "_")
    name = _ALIASES.get(name, name)
    if name not in _METHODS:
        raise unknown("method", method, _METHODS)
    options = {key: value for key, value in (given | {"features": feature}).items() if value is not None}
    covering = None  # for anchors, --max-rules belongs to a step after the method
    if name == "anchors" and "max_rules" in options:
        covering = whole("--max-rules", options.pop("max_rules"), 1)
    _check_options(name, options, target, column, stderr)
    for_folder = {"--id": ids, "--scheduler": scheduler, "--partition-rows": partition_rows}
    for_file = {
        "--report": report,
        "--column": column,
        f"--method {method}": None if name in BY_ROW else name,
    }
    folder = out.endswith(("/", os.sep)) or Path(out).is_dir() or not Path(out).suffix
    for option, value in (for_file if folder else for_folder).items():
        if value is not None:
            place = "a .csv or .parquet file" if folder else "a folder, such as results/"
            raise InputError(f"With {option}, --out must be {place}.")
    if not folder:
        _check_files(Path(out), stderr, report, overwrite, [model, data, given["background"]])

    fitted = load_model(model, allow_pickle=allow_pickle, trust=trust)
    if "output" in options:
        with suppress(UnknownName):  # the method knows the outputs of a model without classes
            options["output"] = match("class", options["output"], offers(fitted)[0] or range(1000))
    if folder:
        job: dict[str, Any] = {"ids": ids or [], "scheduler": scheduler, "partition_rows": partition_rows}
        job |= options | reading | {"target": target, "stderr": stderr, "overwrite": overwrite}
        _tell(explain(fitted, data, out=out, method=name, **job))
        return
    if column is None:
        scored = name == "permutation_importance"
        X, notes, read = _rows(fitted, data, target, checked(reading), options, scored)
    else:
        X, notes, read = _strings(data, column, checked(reading), options)
    result = _METHODS[name](fitted, X, **options)
    result = drawn = result.covering(X, covering) if covering else result
    result = result.as_terms() if isinstance(result, Interactions) else result

    write_table(result_table(result), out)
    if report:
        from whyso.app import report as pages  # Matplotlib is slow to import

        pages.report(drawn, report)
    if stderr:
        write_table(result_table(replace(result, values=result.stderr)), stderr)
    for line in (result.summary(), *result.notes, *notes):
        paragraph(line)
    if isinstance(result, Attribution) and not result.exact:
        say(f"The largest standard error is {number(np.nanmax(result.stderr), 2)}.")
    if isinstance(result, Surrogate):
        say("\n".join(["", *result.lines()]))
    readings(read)
    say(f"\nWritten: {out}" + f" and {report}" * bool(report))


def _check_options(
    method: str, options: dict[str, Any], target: str | None, column: str | None, stderr: Path | None
) -> None:
    """Refuse what the method would ignore, and ask for what it needs."""
    takes = inspect.signature(_METHODS[method]).parameters
    idle = ["feature" if key == "features" else key for key in options if key not in takes]
    idle += ["stderr"] * bool(stderr and method not in BY_ROW)
    idle += ["column"] * bool(column and "tokenizer" not in takes)
    if idle:
        raise InputError(f"--{idle[0].replace('_', '-')} has no meaning for --method {method}.")
    if target is not None and column is not None:
        raise InputError("--target has no meaning with --column, since no other column is used.")
    if "background" in takes and "background" not in options and column is None:
        raise InputError(f"--method {method} needs --background: a file of training rows.")
    if "y" in takes and target is None:
        raise InputError(f"--method {method} needs --target: the column of true answers.")
    if "percentile" in takes and not options.keys() & {"threshold", "percentile"}:
        raise InputError(f"--method {method} needs --threshold, such as 0.9, or --percentile, such as 90.")
    if "alphabet" in options and column is None:
        raise InputError("--alphabet needs --column: the column of sequences.")


def _check_files(
    out: Path, stderr: Path | None, report: Path | None, overwrite: bool, inputs: list[Any]
) -> None:
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"The name of {out} must end in .csv or .parquet, or in / for a folder.")
    if stderr:
        check_format(stderr)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The name of {report} must end in .html.")
    for path in filter(None, (out, stderr, report)):
        check_free(path, overwrite, inputs)
    if stderr and stderr.resolve() == out.resolve():
        raise InputError("--stderr and --out must be different files.")


def _tell(job: Job) -> None:
    for line in (job.summary, *job.notes):
        paragraph(line)
    if job.stderr:
        say(f"The largest standard error is {number(job.stderr, 2)}.")
    readings(job.readings)
    earlier = f", {job.skipped:,} of them finished earlier" * bool(job.skipped)
    say(f"\nWritten: {job.folder} ({job.rows:,} rows; partitions: {job.partitions:,}{earlier})")


def _rows(
    model: Any, data: Path, target: str | None, reading: Reading, options: dict[str, Any], scored: bool
) -> tuple[Any, list[str], list[tuple[Any, str]]]:
    """The rows, notes, and how each column was read. The files and names in ``options`` are resolved."""
    if is_several(data) and data.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"{data} is not one file. For shap, shap_interactions or lime, give --out a folder.")
    table = read_for(model, data, target, reading)
    target = None if target is None else table.name("target column", target)
    X, notes = model_frame(model, table.frame().drop(columns=[target], errors="ignore")), list(table.notes)
    if "background" in options:
        options["background"] = background_for(model, options["background"], target, reading)
    if scored:
        table.check([target])
        y = table.columns[target].values
        if y.isna().any():
            notes.append(
                f"Left out {y.isna().sum():,} of the {len(y):,} rows, which have no value for {target}."
            )
        X, options["y"] = X[y.notna()], y.dropna()
    options |= resolved(options, X)
    return X, notes, how_read(X, table)


def _strings(
    data: Path, column: str, reading: Reading, options: dict[str, Any]
) -> tuple[Any, list[str], list[tuple[Any, str]]]:
    """`_rows` for a column of texts or sequences, as they were typed."""
    table = load(data, reading, lambda names: names)
    name = table.name("column", column)
    strings = table.columns[name].values.astype(object).fillna("").astype(str)
    filled = strings[strings.str.strip() != ""]
    if "background" in options:
        options["background"] = str(options["background"])
    notes = list(table.notes)
    if blank := len(strings) - len(filled):
        notes.append(f"Left out {blank:,} rows in which {name} is blank.")
    if "alphabet" in options:
        return filled.str.strip(), notes, [(name, "sequences")]
    return filled, notes, [(name, "texts")]
