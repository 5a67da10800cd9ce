"""LightGBM's models, from their text form."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.table import Table
from whyso.engine import boosters
from whyso.engine.backend import Declined
from whyso.engine.trees.reading import Link, Reading, as_positions

_ZERO = float(np.float32(1e-35))  # LightGBM takes anything within this for zero


def read(model: Any) -> Reading:
    booster = boosters.booster(model)
    blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    head, *trees = (dict(line.partition("=")[::2] for line in block.split("\n")) for block in blocks)
    if not trees:
        raise Declined("the booster has no trees")
    if any(one.get("is_linear") == "1" for one in trees):
        raise Declined("its leaves are linear models")

    def joined(name: str, dtype: Any = np.intp) -> Any:
        return np.array(" ".join(one.get(name, "") for one in trees).split(), dtype)

    # A tree lists its splits and its leaves apart, and names leaf k as ~k. Here the leaves follow the splits.
    leaves = joined("num_leaves")
    sizes, splits = 2 * leaves - 1, np.repeat(leaves - 1, leaves - 1)
    inner = np.arange(sizes.sum()) < np.repeat(sizes.cumsum() - leaves, sizes)

    def spread(at_splits: Any, at_leaves: Any) -> Any:
        out = np.empty(len(inner), np.result_type(at_splits, at_leaves))
        out[inner], out[~inner] = at_splits, at_leaves
        return out

    left, right = (
        np.where(child < 0, splits + ~child, child) for child in map(joined, ("left_child", "right_child"))
    )
    feature = joined("split_feature")
    threshold = joined("threshold", np.float64)
    decision = joined("decision_type")
    threshold[threshold == -_ZERO] = np.nextafter(-_ZERO, -1)  # that value itself counts as zero
    categorical, missing_type = (decision & 1).astype(bool), decision >> 2 & 3
    missing_left = ~categorical & np.where(missing_type == 0, threshold >= 0, decision & 2 > 0)

    # Each categorical split names a run of words among its tree's bit sets.
    bounds = [np.array(one["cat_boundaries"].split(), np.intp) for one in trees if "cat_boundaries" in one]
    lengths = np.concatenate([np.empty(0, np.intp), *map(np.diff, bounds)])
    word, bit = np.nonzero(joined("cat_threshold")[:, None] >> np.arange(32) & 1)
    run = np.repeat(np.arange(len(lengths)), lengths)[word]
    tree = np.repeat(np.arange(len(trees)), leaves - 1)[categorical]
    nodes = np.flatnonzero(inner)[categorical][np.lexsort((threshold[categorical], tree))]

    zero_is_missing = np.unique(feature[(missing_type == 1) & ~categorical])
    per_round = int(head["num_tree_per_iteration"])
    objective, *options = head.get("objective", "custom").split()
    slope = next((float(option[8:]) for option in options if option.startswith("sigmoid:")), 1.0)
    return Reading(
        sizes=sizes,
        left=spread(left, -1),
        right=spread(right, -1),
        feature=spread(feature, 0),
        threshold=spread(np.where(categorical, np.nan, threshold), 0.0),
        missing_left=spread(missing_left, False),
        cover=spread(0.0, joined("leaf_count", np.float64)),
        values=spread(0.0, joined("leaf_value", np.float64))[:, None]
        / (len(trees) // per_round if "average_output" in head else 1),
        first_output=np.arange(len(trees)) % per_round,
        categories=(nodes[run], 32 * (word - (lengths.cumsum() - lengths)[run]) + bit),
        link=_link(objective),
        slope=slope,
        single=lambda table: table.container.kind != "frame" and table.columns[0].dtype != np.float64,
        missing=(lambda values, features, _: (np.abs(values) <= _ZERO) & np.isin(features, zero_is_missing))
        if len(zero_is_missing)
        else None,
        labelled=partial(_labelled, booster.pandas_categorical),
    )


def _link(objective: str) -> Link:
    if objective in ("binary", "multiclass", "cross_entropy"):
        return "logistic"
    if objective == "multiclassova":
        return "sigmoids"
    return "exp" if objective in ("poisson", "gamma", "tweedie") else "identity"


def _labelled(known: list[list[Any]] | None, table: Table) -> dict[int, Callable[[Floats], Floats]]:
    """LightGBM pairs a frame's categorical columns with those of training by their order."""
    columns = {
        j: c.dtype.categories for j, c in enumerate(table.columns) if isinstance(c.dtype, pd.CategoricalDtype)
    }
    if known is not None and table.container.kind == "frame" and len(known) != len(columns):
        raise Declined("the frame has other categorical columns than the training data had")
    levels = known or [own.tolist() for own in columns.values()]
    return {j: partial(as_positions, table, j, known=one) for j, one in zip(columns, levels, strict=False)}
