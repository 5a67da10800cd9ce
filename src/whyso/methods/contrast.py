"""Do two models look at the same things? Their sufficient subsets, pooled and swapped."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.errors import InputError
from whyso.core.results import Clusters, Subsets
from whyso.methods.clusters import check, clustered, listed


def contrast_subsets(
    results: Mapping[Any, Subsets],
    *,
    distance: str | None = None,
    radius: float | None = None,
    min_size: int | None = None,
) -> Clusters:
    """Compare models by their subsets of the same inputs: ``{"CNN": subsets, "MLP": other_subsets}``.

    The subsets are pooled and clustered as by `cluster_subsets`, with each model's share of each cluster.
    Each model also scores all subsets, with its own mask: see ``.scores`` and ``.transfer()``.
    """
    if not isinstance(results, Mapping) or len(results) < 2:
        raise InputError("contrast_subsets takes two or more results by name: {'CNN': ..., 'MLP': ...}.")
    first = next(iter(results.values()))
    for name, result in results.items():
        check(result)
        if result.scorer is None:
            raise InputError(f"The subsets of {name!r} were loaded without their model. Compute them again.")
        if not _same_inputs(first, result) or result.at_most != first.at_most:
            raise InputError("To be contrasted, subsets must be of the same inputs, features and at_most.")
    clusters, frames = clustered(results, distance, radius, min_size), []
    for finder, result in results.items():
        rows, found = listed(result)
        if not found:
            continue
        own = result.to_frame()[["row", "output", "subset"]]
        for judge, other in results.items():
            values = other.scorer(rows, found)
            bars = result.checks["threshold"].to_dict() | other.checks["threshold"].to_dict()
            gaps = values - [bars[one.output] for one in found]
            suffices = (gaps <= 0 if result.at_most else gaps >= 0) | (other is result)
            scores = {"found by": finder, "scored by": judge, "value": values, "suffices": suffices}
            frames.append(own.assign(**scores))
    return replace(clusters, scores=pd.concat(frames, ignore_index=True))


def _same_inputs(one: Subsets, other: Subsets) -> bool:
    if len(one) != len(other) or one.features != other.features:
        return False
    if one.views is None or other.views is None:
        ours, theirs = (
            result.data.astype(object).where(result.data.notna(), None) for result in (one, other)
        )
        return np.array_equal(ours, theirs)
    return all(
        a.text == b.text and a.names == b.names and np.array_equal(a.segments, b.segments)
        for a, b in zip(one.views, other.views, strict=True)
    )
