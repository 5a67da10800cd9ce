"""A Matplotlib figure of any result."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from whyso.core.errors import InputError, unknown, whole
from whyso.core.results import (
    Alternatives,
    Attribution,
    Audit,
    Clusters,
    Comparison,
    Counterfactuals,
    DecisionSets,
    Diversity,
    Effects,
    History,
    Importance,
    Interactions,
    LayerMaps,
    Prototypes,
    Rules,
    RuleTree,
    Subsets,
    TopInputs,
    Visuals,
)
from whyso.core.results.subsets import RowSubsets
from whyso.plots import (
    attributions,
    clusters,
    comparison,
    counterfactuals,
    diversity,
    effects,
    heads,
    heatmaps,
    importance,
    interactions,
    rules,
    scores,
    subsets,
    tree,
    views,
    visuals,
)

_KINDS: dict[type, dict[str, Callable[..., Axes]]] = {
    Attribution: {
        "beeswarm": attributions.beeswarm,
        "waterfall": attributions.waterfall,
        "bar": attributions.bar,
        "dependence": attributions.dependence,
        "heatmap": attributions.heatmap,
        "input": views.attribution,
        "heads": heads.heads,
    },
    Subsets: {"bar": subsets.bar, "input": subsets.inputs, "curve": subsets.curve},
    Clusters: {"clusters": clusters.clusters, "scores": clusters.scores},
    Effects: {"curves": effects.curves, "heatmap": effects.surface},
    Importance: {"bar": importance.bar, "heatmap": importance.heatmap},
    Interactions: {"heatmap": interactions.heatmap, "bar": interactions.bar},
    Audit: {
        "bar": importance.verdicts,
        "classes": heatmaps.classes,
        "methods": heatmaps.methods,
        "rows": heatmaps.rows,
        "confusion": scores.confusion,
    },
    Diversity: {
        "features": diversity.features,
        "boundaries": diversity.boundaries,
        "gradients": diversity.gradients,
        "overlap": diversity.overlap,
        "agreement": diversity.agreement,
        "information": diversity.information,
    },
    Alternatives: {"features": diversity.features},
    History: {"rounds": scores.rounds},
    Rules: {"rules": rules.anchors},
    Comparison: {
        "ranking": comparison.ranking,
        "curves": comparison.curves,
        "agreement": comparison.agreement,
        "input": comparison.disputed,
    },
    Counterfactuals: {"changes": counterfactuals.changes},
    RuleTree: {"tree": tree.tree},
    DecisionSets: {"rules": rules.decision_sets},
    Visuals: {"images": visuals.visuals},
    LayerMaps: {"channels": visuals.channels, "spatial": visuals.spatial, "bar": visuals.bar},
    TopInputs: {"images": visuals.top_inputs},
    Prototypes: {"prototypes": visuals.prototypes},
}


def plot(
    result: Any,
    *,
    kind: str | None = None,
    ax: Axes | None = None,
    output: Any = None,
    feature: Any = None,
    top: int | None = None,
) -> Any:
    """Draw a result and return the Matplotlib figure. Nothing is shown or saved.

    Args:
        kind: For attributions ``"beeswarm"``, ``"waterfall"``, ``"bar"``, ``"dependence"`` or ``"heatmap"``;
            for effects ``"curves"`` or ``"heatmap"``; for importance and interactions ``"bar"`` or
            ``"heatmap"``; for subsets ``"input"``, ``"curve"`` or ``"bar"``; for their clusters
            ``"clusters"`` or ``"scores"``; for an audit ``"bar"``, ``"confusion"``, or the heatmaps
            ``"classes"``, ``"methods"`` and ``"rows"``; for a comparison ``"ranking"``, ``"curves"``,
            ``"agreement"`` or ``"input"``. Texts, sequences and images are drawn as ``"input"``.
            A layer's maps have ``"channels"``, ``"spatial"`` and ``"bar"``.
            A diverse ensemble has ``"features"``, ``"boundaries"``, ``"gradients"``, ``"overlap"``,
            ``"agreement"`` and ``"information"``.
        ax: Axes of your own to draw on.
        output: The class or output to draw.
        feature: The feature for ``"dependence"``, the features for ``"curves"``, or a surface's pair.
        top: How many features to draw, the largest effects first; or how many inputs or subsets.

    >>> import whyso
    >>> result = whyso.shap(lambda X: X.sum(axis=1), [[1, 2]], background=[[0, 0]])
    >>> whyso.plot(result).savefig("waterfall.png")
    """
    result = result.result if isinstance(result, RowSubsets) else result
    if type(result) not in _KINDS:
        part = " To draw one of several effects, pass them all with feature=." * hasattr(result, "grid")
        part += " To draw one anchor, pass result[[i]]." * hasattr(result, "certified")
        part += " To draw one row's counterfactuals, pass result[[i]]." * isinstance(result, list)
        raise InputError(f"plot takes a result of whyso, got {type(result).__name__}.{part}")
    if isinstance(result, Attribution | Interactions | Subsets | Rules | Counterfactuals) and not len(result):
        raise InputError("The result has no rows to draw.")
    kinds = _KINDS[type(result)]
    kind = kind or _default(result, feature) or next(iter(kinds))
    if kind not in kinds:
        raise unknown(f"kind of {type(result).__name__} figure", kind, kinds)
    if isinstance(result, Attribution) and result.views and kind not in ("input", "heads"):
        worded = len(result) == 1 and result.views[0].kind != "image"
        if not worded or kind not in ("bar", "waterfall"):
            raise InputError(
                f"kind={kind!r} is for tables. One text or sequence has 'bar' and 'waterfall' too."
            )
    given = {"output": output, "feature": feature, "top": top if top is None else whole("top", top, 1)}
    options = {name: value for name, value in given.items() if value is not None}
    if idle := options.keys() - inspect.signature(kinds[kind]).parameters.keys():
        raise InputError(f"{min(idle)} has no meaning for kind={kind!r}.")
    result = result.batched() if isinstance(result, Attribution | Interactions) else result
    return kinds[kind](result, ax, **options).figure


def _default(result: Any, feature: Any) -> str | None:
    if isinstance(result, Comparison):
        return None
    if getattr(result, "views", None) or (isinstance(result, Subsets) and len(result) == 1):
        return "input"
    if isinstance(result, Attribution) and feature is not None:
        return "dependence"
    if isinstance(result, Attribution) and len(result) == 1:
        return "waterfall" if result.fidelity is None else "bar"  # a surrogate's weights need not add up
    if isinstance(result, Effects) and (isinstance(feature, tuple) or not result.curves):
        return "heatmap"
    if isinstance(result, LayerMaps) and result.explained:
        return "spatial"
    return None
