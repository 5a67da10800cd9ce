"""An audit's heatmaps: white for irrelevant, blue for expected and red for anomalous, on one scale."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter

from whyso.core.errors import locate
from whyso.core.results import Audit
from whyso.plots import style
from whyso.plots.style import text

BLUE, RED = "#0B5394", "#B2182B"
_COLOURS = LinearSegmentedColormap.from_list("verdicts", ["#67001F", RED, "#FFFFFF", BLUE, "#052B4F"], 255)


def _output(result: Audit, output: Any) -> int:
    """By default the class that directions refer to."""
    return locate("output", result.output if output is None else output, result.shap.outputs)


def impact_by_class(result: Audit, method: str = "SHAP") -> pd.DataFrame:
    """Features by outputs: the mean size of the effect; for importance, the drop in the class's recall."""
    features, outputs = result.shap.features, result.shap.outputs
    if method == "ALE":
        spreads = {curve.feature: curve.spread for curve in result.ale.curves}
        values = np.array([spreads.get(name, np.zeros(len(outputs))) for name in features])
    elif method == "importance":
        drops = result.importance.by_class
        values = np.nan_to_num(result.importance.values[:, None] if drops is None else drops).clip(0)
    else:
        values = np.abs({"SHAP": result.shap, "LIME": result.lime}[method].values).mean(axis=0)
    frame = pd.DataFrame(values, pd.Index(features, tupleize_cols=False), outputs)
    if result.classes is None:
        return frame.set_axis([result.target], axis=1)
    return frame.iloc[:, [outputs.index(label) for label in result.classes]]


def impact_by_method(result: Audit, output: Any = None) -> pd.DataFrame:
    """Features by methods, whose units differ: each as a share of its largest.

    Importance is that of the whole score, unless a class is named.
    """
    label = result.shap.outputs[_output(result, output)] if result.classes else result.target
    frame = pd.DataFrame({name: impact_by_class(result, name)[label] for name in ("ALE", "SHAP", "LIME")})
    whole = result.importance.values.clip(0)
    frame["importance"] = whole if output is None else impact_by_class(result, "importance")[label]
    return frame / frame.max().replace(0, 1)


def impact_by_row(result: Audit, output: Any = None, method: str = "SHAP") -> pd.DataFrame:
    """Features by explained rows, from the lowest answer to the highest."""
    at, values = _output(result, output), {"SHAP": result.shap, "LIME": result.lime}[method].values
    order = np.argsort(result.shap.prediction[:, at], kind="stable")
    return pd.DataFrame(np.abs(values[order, :, at]).T, pd.Index(result.shap.features, tupleize_cols=False))


def hues(result: Audit) -> pd.Series:
    """By feature: -1 for anomalous, 0 for irrelevant, +1 for any other."""
    return (result.findings["verdict"] != "irrelevant").astype(int).mask(result.anomalous, -1)


def paint(panels: dict[Axes, Any], unit: str) -> None:
    """Each panel's cells are sizes with the sign of their hue. All share one scale and one key."""
    reach = max(float(np.abs(cells).max()) for cells in panels.values()) or 1.0
    for ax, cells in panels.items():
        image = ax.imshow(cells, _COLOURS, vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
        ax.spines[:].set(visible=True, color="#CCCCCC")
    sizes = FuncFormatter(lambda value, _: f"{abs(value):.3g}")
    key = ax.figure.colorbar(image, ax=list(panels), aspect=35, pad=0.02, format=sizes)
    key.set_label(f"{unit}\nred: anomalous; blue: expected", fontsize=9)
    key.ax.tick_params(labelsize=8)


def _heatmap(result: Audit, ax: Axes | None, frame: pd.DataFrame, top: int, width: float, unit: str) -> Axes:
    """The anomalous features come first, however small they are."""
    hue = hues(result)
    hue = hue.iloc[(hue >= 0).to_numpy().argsort(kind="stable")[:top]]
    ax = style.feature_rows(ax, [text(name) + " ▲" * (its < 0) for name, its in hue.items()], width)
    paint({ax: frame.loc[hue.index].to_numpy() * hue.to_numpy()[:, None]}, unit)
    for label, its in zip(ax.get_yticklabels(), hue, strict=True):
        label.set_color(RED if its < 0 else style.INK)
    if not isinstance(frame.columns, pd.RangeIndex):
        names = [text(name, 18, 1) for name in frame]
        ax.set_xticks(range(len(names)), names, rotation=90 if len("".join(names)) > 9 * width - 20 else 0)
    ax.set_ylim(len(hue) - 0.5, -0.5)
    return ax


def _title(ax: Axes, result: Audit, title: str) -> Axes:
    style.title(ax, title + style.top_of(len(ax.get_yticks()), len(result.findings)))
    return ax


def classes(result: Audit, ax: Axes | None, *, top: int = 30) -> Axes:
    frame = impact_by_class(result)
    frame.columns = frame.columns.astype(object)
    ax = _heatmap(result, ax, frame, top, 5.5 + 0.3 * frame.shape[1], "mean size of the SHAP value")
    return _title(ax, result, "Mean impact")


def methods(result: Audit, ax: Axes | None, *, output: Any = None, top: int = 30) -> Axes:
    ax = _heatmap(result, ax, impact_by_method(result, output), top, 6.5, "share of the method's largest")
    ax.set_xlabel(style.measure(result.shap, _output(result, output)))
    return _title(ax, result, "Four methods")


def rows(result: Audit, ax: Axes | None, *, output: Any = None, top: int = 30) -> Axes:
    ax = _heatmap(result, ax, impact_by_row(result, output), top, 9.0, "size of the SHAP value")
    ax.set_xlabel(f"rows, by rising {style.measure(result.shap, _output(result, output))}")
    return _title(ax, result, "Impact in each row")
