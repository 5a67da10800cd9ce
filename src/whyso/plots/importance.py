"""Figures of permutation importance and of an audit."""

import numpy as np
from matplotlib.axes import Axes

from whyso.core.errors import InputError
from whyso.core.results import Audit, Importance
from whyso.plots import style
from whyso.plots.style import DOWN, GREY, UP, text


def bar(result: Importance, ax: Axes | None, *, top: int = 20) -> Axes:
    order = np.argsort(-result.values, kind="stable")[:top]
    ax = style.feature_rows(ax, [text(result.features[j]) for j in order])
    reach = np.nan_to_num(result.upper - result.values)[order]
    ax.barh(range(len(order)), result.values[order], 0.65, color=DOWN, xerr=reach, error_kw={"lw": 0.8})
    ax.axvline(0, color=GREY, lw=1)
    without = "shuffled" if "shuffles" in result.interval else "left out"
    ax.set_xlabel(f"{text(result.unit, 50, 1)} when {without}, with 95% intervals")
    style.title(ax, result.method + style.top_of(len(order), len(result.features)))
    return ax


def heatmap(result: Importance, ax: Axes | None, *, top: int = 30) -> Axes:
    """Features against classes."""
    if result.by_class is None or result.classes is None:
        raise InputError("A heatmap of importance shows classes, and this model has none. Use kind='bar'.")
    order = np.argsort(-result.values, kind="stable")[:top]
    ax = style.feature_rows(ax, [text(result.features[j]) for j in order], 4.5 + 0.3 * len(result.classes))
    style.signed_cells(ax, result.by_class[order], "drop in the class's recall")
    names = [text(name, 18, 1) for name in result.classes]
    ax.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 5 else 0)
    style.title(ax, result.method + style.top_of(len(order), len(result.features)))
    return ax


def verdicts(result: Audit, ax: Axes | None, *, top: int = 20) -> Axes:
    """The most influential features, each with its verdict in words."""
    findings = result.findings.head(top)
    ax = style.feature_rows(ax, [text(name) for name in findings.index])
    colors = [
        UP if verdict in Audit.ALARMS else GREY if verdict in Audit.QUIET else DOWN
        for verdict in findings["verdict"]
    ]
    bars = ax.barh(range(len(findings)), findings["shap"], 0.65, color=colors)
    ax.bar_label(bars, findings["verdict"].tolist(), padding=4, fontsize=8)
    ax.margins(x=0.2)
    ax.set_xlabel(f"mean size of the effect on {text(result.outcome, 50)} (SHAP)")
    style.title(ax, "Verdicts" + style.top_of(len(findings), len(result.findings)))
    return ax
