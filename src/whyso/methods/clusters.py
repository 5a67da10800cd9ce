"""What a model looks at over many inputs: clusters of their sufficient subsets."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Ints
from whyso.core.errors import InputError, unknown, whole
from whyso.core.results import Clusters, Subset, Subsets
from whyso.core.words import shown
from whyso.methods import distances
from whyso.methods.density import clusters_of

MOST_SUBSETS = 10_000
"""Different ones for one output: every pair's distance is held."""
_DISTANCES = {
    "table": ["jaccard"],
    "text": ["jaccard", "levenshtein"],
    "sequence": ["levenshtein", "jaccard"],
    "image": ["energy", "jaccard"],
}
_TYPICAL = 3


def cluster_subsets(
    subsets: Subsets, *, distance: str | None = None, radius: float | None = None, min_size: int | None = None
) -> Clusters:
    """Cluster the subsets of each output by DBSCAN, and name each cluster's typical members.

    Args:
        distance: By default ``"jaccard"`` for tables and text, ``"levenshtein"`` for sequences and
            ``"energy"`` for images.
        radius: Subsets this near are neighbours. By default the radius whose clusters stand out best.
        min_size: The neighbours that make a subset the core of a cluster, itself among them. By default a
            fiftieth of the subsets, from 3 to 20.

    >>> import numpy as np, whyso
    >>> X = np.eye(3)[[0] * 6 + [2] * 4]
    >>> subsets = whyso.sufficient_subsets(lambda X: X.sum(axis=1), X, background=[0, 0, 0], threshold=1)
    >>> whyso.cluster_subsets(subsets).table[["subsets", "typical"]].values.tolist()
    [[6, 'x0 high (6)'], [4, 'x2 high (4)']]
    """
    return clustered({None: subsets}, distance, radius, min_size)


def check(result: Any) -> None:
    if not isinstance(result, Subsets):
        raise InputError(f"This takes a result of sufficient_subsets, got {type(result).__name__}.")


def listed(result: Subsets) -> tuple[Ints, list[Subset]]:
    """Every subset, and the row of each."""
    rows = np.repeat(np.arange(len(result)), [len(own) for own in result.found])
    return rows, [one for own in result.found for one in own]


def clustered(results: Mapping[Any, Subsets], distance: Any, radius: Any, min_size: Any) -> Clusters:
    first, named = next(iter(results.values())), len(results) > 1
    check(first)
    kind = first.views[0].kind if first.views else "table"
    distance = distance or _DISTANCES[kind][0]
    if distance not in _DISTANCES[kind]:
        raise unknown(f"distance for a {kind} called", distance, _DISTANCES[kind])
    if radius is not None and not (isinstance(radius, Real) and float(radius) >= 0):
        raise InputError(f"radius must be a number of at least 0, got {radius!r}.")
    entries = [
        (result, i, one) for result in results.values() for i, one in zip(*listed(result), strict=True)
    ]
    if not entries:
        raise InputError("There are no subsets to cluster. " + " ".join(first.notes))
    members = pd.concat(
        [r.to_frame().assign(model=name) for name, r in results.items() if any(r.found)], ignore_index=True
    )
    members["cluster"] = 0
    shapes = {view.segments.shape for view in first.views or [] if kind == "image"}
    sides = cache(_sides)
    keys, words = zip(*(_described(*entry, distance, sides) for entry in entries), strict=True)
    rows, pictures, radii = [], [], {}
    for output, at in members.groupby("output", sort=False).indices.items():
        numbers, distinct = pd.factorize(np.fromiter((keys[i] for i in at), object, len(at)))
        if len(distinct) > MOST_SUBSETS:
            raise InputError(
                f"Output {output} has {len(distinct):,} different subsets, and at most {MOST_SUBSETS:,} can "
                "be clustered. Take some of the inputs: subsets[:1000]."
            )
        apart = getattr(distances, distance)(list(distinct), *(shapes if distance == "energy" else ()))
        least = int(np.clip(len(at) // 50, 3, 20)) if min_size is None else whole("min_size", min_size, 1)
        labels, radii[output] = clusters_of(
            apart, np.bincount(numbers), None if radius is None else float(radius), least
        )
        members.loc[at, "cluster"] = labels[numbers]
        for number in sorted(set(labels.tolist()), key=lambda number: number or np.inf):
            own = at[labels[numbers] == number]
            size = members["size"][own].mean()
            row = {"output": output, "cluster": number, "subsets": len(own), "size": size}
            if kind == "image":
                pictures.append(sum(_pixels(*entries[i]) for i in own) / len(own))
                row["typical"] = _region(pictures[-1])
            else:
                common = Counter(words[i] for i in own).most_common(_TYPICAL)
                row["typical"] = "; ".join(f"{text} ({times})" for text, times in common)
            if named:
                row |= {f"share of {name}": np.mean(members["model"][own] == name) for name in results}
            rows.append(row)
    return Clusters(
        method="Contrast of subsets" if named else "Clusters of subsets",
        distance=distance,
        unit=first.unit,
        table=pd.DataFrame(rows),
        members=members if named else members.drop(columns="model"),
        radius={key.item() if isinstance(key, np.generic) else key: one for key, one in radii.items()},
        models=list(results) if named else [],
        pictures=np.array(pictures) if pictures else None,
    )


def _pixels(result: Subsets, i: int, subset: Subset) -> Any:
    return subset.mask.reshape((result.views or [])[i].segments.shape)


def _described(result: Subsets, i: int, subset: Subset, distance: str, sides: Any) -> tuple[Any, str]:
    """What the distance compares, and the same in words."""
    if result.views is None:
        named = [sides(result, result.features[j])[i] for j in np.sort(subset.positions).tolist()]
        return frozenset(named), ", ".join(named)
    view = result.views[i]
    if view.kind == "image":
        pixels = _pixels(result, i, subset)
        if distance == "energy":
            return np.packbits(pixels).tobytes(), ""
        return frozenset(np.flatnonzero(pixels).tolist()), ""
    if view.kind == "sequence":
        letters = view.showing(subset.positions).upper()
        return letters if distance == "levenshtein" else frozenset(map(str.upper, subset.features)), letters
    words = [view.names[j].casefold() for j in np.sort(subset.positions)]
    return tuple(words) if distance == "levenshtein" else frozenset(words), " ".join(words)


def _sides(result: Subsets, name: Any) -> list[str]:
    """For each row, a category with its level, or a number with its side of the mask."""
    if name not in result.data or result.fill is None:
        return [str(name)] * len(result)
    column, masks = result.data[name], result.fill[name]
    middle = masks.mean() if masks.dtype.kind in "iufM" else None
    return [
        f"{name} = {shown(value)}"
        if pd.isna(value) or pd.isna(middle) or value == middle
        else f"{name} {'high' if value > middle else 'low'}"
        for value in column.tolist()
    ]


def _region(picture: Any) -> str:
    """Where the middle four fifths of a cluster's pixels lie."""
    (top, bottom), (left, right) = (
        np.searchsorted(picture.sum(axis=axis).cumsum(), np.array([0.1, 0.9]) * picture.sum())
        for axis in (1, 0)
    )
    return f"rows {top} to {bottom}, columns {left} to {right}"
