"""Any result as one HTML file that needs no network and runs no script."""

import base64
import io
import os
import threading
import warnings
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd

from whyso.core.errors import InputError
from whyso.core.files import replacing
from whyso.core.results import Attribution, Audit, Curve, History, Interactions, Result
from whyso.core.results.clusters import typical_members
from whyso.core.words import number, series, shown
from whyso.methods.clusters import cluster_subsets
from whyso.plots import plot
from whyso.plots.overview import overview
from whyso.refine.sentences import MEANINGS
from whyso.refine.study import Study
from whyso.refine.study.history import score_rows, shown_score

_MOST_ROWS, _MOST_COLUMNS = 500, 30
_drawing = threading.Lock()  # Matplotlib's settings are global
pages = jinja2.Environment(
    loader=jinja2.PackageLoader("whyso.app"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
pages.filters.update(number=number, shown=shown, series=series, members=typical_members, count="{:,}".format)


def report(result: Result | Study, path: str | os.PathLike[str]) -> None:
    """Write a result, or a study's last round and history, as one self-contained HTML file.

    >>> import whyso
    >>> whyso.report(whyso.ale(lambda X: X[:, 0] ** 2, [[1], [2], [3]]), "ale.html")
    """
    match result:
        case Study():
            page = _audit_page(
                result.audit, "study.html", outdated=result.outdated, **_history(result.history)
            )
        case History():
            page = pages.get_template("history.html").render(_history(result))
        case Audit():
            page = _audit_page(result, "audit.html")
        case Result():
            page = _result_page(result)
        case _:
            raise InputError(f"report takes a result of whyso and then a path, got {type(result).__name__}.")
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")


def _image(result: Any, **options: Any) -> str:
    """A figure as a data address. The browser sets its text, and so has every script's letters."""
    buffer = io.BytesIO()
    with (
        _drawing,
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "whyso"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plot(result, **options).savefig(
            buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None}
        )
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _result_page(result: Result) -> str:
    frame = result.to_frame()
    by_row = isinstance(result, Interactions) or (isinstance(result, Attribution) and not result.views)
    if by_row or any(frame.index.names):  # any other index only counts the table's lines
        frame = frame.reset_index(allow_duplicates=True)
    return pages.get_template("result.html").render(
        result=result,
        images=[_image(result, **options) for options in overview(result)],
        table=_start(frame),
        size=frame.shape,
        appendices=[
            (title, caption, _start(table.reset_index(allow_duplicates=True)))
            for title, caption, table in result.appendices()
        ],
    )


def _start(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:_MOST_ROWS, :_MOST_COLUMNS].astype(object)


def _history(result: History) -> dict[str, Any]:
    final = None if result.final is None else score_rows(result.final)
    return {"history": result, "chart": _image(result), "final": final, "shown_score": shown_score}


def _audit_page(result: Audit, template: str, **more: Any) -> str:
    output = result.output
    position = result.shap.outputs.index(output)
    example = int(result.shap.prediction[:, position].argmax())
    findings = result.findings
    curves = {curve.feature: curve for curve in result.ale.curves}
    leading = [name for name in findings.index if name in curves][:9]
    alarms = [name for name in result.by_urgency.index if result.unexpected[name] and name in curves][:9]
    reach = max(np.ptp(curve.values[:, position]) if len(curve.grid) else 0.0 for curve in curves.values())
    others = result.alternatives
    enough = result.subsets if result.subsets and any(result.subsets.found) else None
    return pages.get_template(template).render(
        audit=result,
        patterns=enough and cluster_subsets(enough).table.query("cluster > 0").head(5),
        verdicts=MEANINGS,
        sparks={name: _spark(curve, position, reach) for name, curve in curves.items()},
        fidelity=float(np.median(np.asarray(result.lime.fidelity)[:, position])),
        images={
            "alarms": alarms and _image(result.ale, output=output, feature=alarms),
            "curves": _image(result.ale, output=output, feature=leading),
            "beeswarm": _image(result.shap, kind="beeswarm", output=output, top=15),
            "importance": _image(result.importance, top=15),
            "shap": _image(result.shap[example], output=output, top=10),
            "lime": _image(result.lime[example], output=output, top=10),
            "subsets": enough and _image(enough, kind="bar", top=12),
            "confusion": result.confusion is not None and _image(result, kind="confusion"),
            "alternatives": [_image(others, **options) for options in overview(others)] if others else [],
            "heatmaps": [_image(result, kind=kind, top=20) for kind in ("classes", "methods", "rows")],
        },
        **more,
    )


def _spark(curve: Curve, output: int, reach: float) -> list[tuple[float, float]]:
    """Points in a box of 100 by 32, all features on one vertical scale."""
    values = curve.values[:, output]
    if not len(values):
        return []
    heights = 16 - 28 * (values - (values.max() + values.min()) / 2) / (reach or 1.0)
    return list(
        zip(np.linspace(3, 97, len(values)).round(1).tolist(), heights.round(1).tolist(), strict=True)
    )
