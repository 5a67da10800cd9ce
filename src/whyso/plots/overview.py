"""The figures that sum a result up."""

from typing import Any

from whyso.core.results import (
    Alternatives,
    Attribution,
    Clusters,
    Comparison,
    Diversity,
    Effects,
    Importance,
    Interactions,
    LayerMaps,
    Subsets,
)


def overview(result: Any) -> list[dict[str, Any]]:
    """Options for `whyso.plot`, one set for each figure."""
    match result:
        case Attribution() if len(result) > 1 and result.views is None:
            outputs = result.outputs[-1:] if len(result.outputs) == 2 else result.outputs[:6]
            return [{"kind": kind, "output": output} for output in outputs for kind in ("beeswarm", "bar")]
        case Attribution() if result.heads:
            return [{}, {"kind": "heads"}]
        case Effects():
            return [{"top": 24}] * bool(result.curves) + [
                {"feature": one.features} for one in result.surfaces
            ]
        case Importance() if result.classes:
            return [{}, {"kind": "heatmap"}]
        case Interactions():
            return [{}, {"kind": "bar"}]
        case LayerMaps() if result.explained:
            return [{}, {"kind": "bar"}]
        case Subsets():
            return [{}, {"kind": "curve"}]
        case Clusters() if result.scores is not None:
            return [{}, {"kind": "scores"}]
        case Comparison():
            return [
                {},
                {"kind": "curves"},
                *[{"kind": "agreement"}] * (len(result.methods) > 1),
                {"kind": "input"},
            ]
        case Diversity():
            pairs = ["agreement", "overlap", "information"] * (len(result.overlap) > 1)
            return [
                {"kind": kind}
                for kind in ["features", *["boundaries"] * bool(result.planes), "gradients", *pairs]
            ]
        case Alternatives() if result.scores.empty:
            return []
    return [{}]
