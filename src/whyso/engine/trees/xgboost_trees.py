"""XGBoost's models, from their JSON form."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import jiter
import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.table import Table
from whyso.engine import boosters
from whyso.engine.backend import Declined
from whyso.engine.levels import xgboost_levels
from whyso.engine.trees.reading import Link, Reading, as_positions

_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")


def read(model: Any) -> Reading:
    booster = boosters.booster(model)
    learner = jiter.from_json(bytes(booster.save_raw("json")))["learner"]
    outer = learner["gradient_booster"]
    if outer["name"] == "gblinear":
        raise Declined("the booster is linear, not made of trees")
    inner = outer.get("gbtree", outer)["model"]
    # Only the estimators stop at their best iteration.
    best = None if boosters.is_raw(model) else booster.attr("best_iteration")
    trees = inner["trees"][: None if best is None else inner["iteration_indptr"][int(best) + 1]]
    if not trees:
        raise Declined("the booster has no trees")

    def joined(name: str, dtype: Any = np.intp) -> Any:
        return np.fromiter(chain.from_iterable(one[name] for one in trees), dtype)

    sizes = np.array([len(one["left_children"]) for one in trees])
    left = joined("left_children")
    right = joined("right_children")
    missing_left = joined("default_left", bool)
    conditions = joined("split_conditions", np.float32)
    values = conditions[:, None]
    if (width := int(trees[0]["tree_param"]["size_leaf_vector"])) > 1:
        values = np.zeros((len(left), width), np.float32)
        for start, one in zip(sizes.cumsum() - sizes, trees, strict=True):
            leaves = np.flatnonzero(np.array(one["left_children"]) < 0)
            values[start + leaves] = np.reshape(one["leaf_weights"], (-1, width))[right[start + leaves]]
    dropout = outer.get("weight_drop") or inner.get("weight_drop") or np.ones(len(trees))

    threshold = np.nextafter(conditions, np.float32(-np.inf)).astype(np.float64)  # XGBoost's test is <
    nodes = joined("categories_nodes") + np.repeat(
        sizes.cumsum() - sizes, [len(t["categories_nodes"]) for t in trees]
    )
    threshold[nodes] = np.nan
    left[nodes], right[nodes] = right[nodes], left[nodes]  # its sets go right
    missing_left[nodes] = ~missing_left[nodes]
    cover = joined("sum_hessian", np.float64) if "sum_hessian" in trees[0] else np.empty(0)
    known = xgboost_levels(outer)
    return Reading(
        sizes=sizes,
        left=left,
        right=right,
        feature=joined("split_indices"),
        threshold=threshold,
        missing_left=missing_left,
        cover=cover if len(cover) == len(left) else np.full(len(left), np.nan),
        values=values * np.repeat(np.asarray(dropout, np.float64)[: len(trees)], sizes)[:, None],
        first_output=np.array(inner["tree_info"][: len(trees)]),
        categories=(np.repeat(nodes, joined("categories_sizes")), joined("categories")),
        link=_link(learner["objective"]["name"]),
        missing=partial(
            _missing, np.nan if boosters.is_raw(model) or model.missing is None else model.missing
        ),
        accepts_infinity=not boosters.is_raw(model),
        labelled=partial(_labelled, known),
    )


def _link(objective: str) -> Link:
    if objective in ("binary:logistic", "reg:logistic") or objective.startswith("multi:"):
        return "logistic"
    return "exp" if objective in _EXPONENTIAL else "identity"


def _missing(marker: float, values: Floats, features: Ints, table: Table) -> Bools:
    return (values == np.float32(marker)) | ((values == 0) & (table.container.kind == "sparse"))


def _labelled(known: list[list[Any]], table: Table) -> dict[int, Callable[[Floats], Floats]]:
    def positions(j: int, cells: Floats) -> Floats:
        column = table.columns[j]
        found = as_positions(
            table, j, cells, known[j] if known and known[j] else column.dtype.categories.tolist()
        )
        if np.isnan(found).any() and (np.isnan(found[:, 0]) & ~column.missing(cells)).any():
            raise Declined(f"column {column.name!r} has a category that the model never saw")
        return found

    categorical = [
        j for j, column in enumerate(table.columns) if isinstance(column.dtype, pd.CategoricalDtype)
    ]
    return {j: partial(positions, j) for j in categorical}
