"""CatBoost's models, from their JSON form.

CatBoost splits a categorical column on hashes and target statistics. Those are not computed again here:
a symmetric tree's leaf number has one bit for each split, so the model itself tells where each level goes.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jiter
import numpy as np

from whyso.core.arrays import Floats, dense
from whyso.core.table import Table
from whyso.engine.backend import Declined
from whyso.engine.boosters import catboost_loss
from whyso.engine.trees.reading import Link, Reading

Split = tuple[int, float, bool]
"""A feature, a threshold, and whether a missing value goes left."""


def read(model: Any) -> Reading:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := f"{folder}/model.json", format="json")
        saved = jiter.from_json(Path(path).read_bytes())
    symmetric = "oblivious_trees" in saved
    splits = _Splits(saved["features_info"], saved.get("oblivious_trees", []))
    trees = [
        (_symmetric if symmetric else _nested)(one, splits)
        for one in saved["oblivious_trees" if symmetric else "trees"]
    ]
    left, right, tests, cover, values = (np.concatenate(part) for part in zip(*trees, strict=True))
    return Reading(
        sizes=np.array([len(one[0]) for one in trees]),
        left=left,
        right=right,
        feature=tests[:, 0].astype(np.intp),
        threshold=tests[:, 1].astype(np.float32).astype(np.float64),
        missing_left=tests[:, 2].astype(bool),
        cover=cover,
        values=values * saved["scale_and_bias"][0],
        first_output=np.zeros(len(trees), np.intp),
        link=_link(catboost_loss(model)),
        sources=np.array(splits.sources),
        labelled=partial(_labelled, model, splits),
    )


def _link(loss: str) -> Link:
    if loss.startswith(("MultiLogloss", "MultiCrossEntropy", "MultiClassOneVsAll")):
        return "sigmoids"
    if loss.startswith(("Logloss", "CrossEntropy", "MultiClass")):
        return "logistic"
    return "exp" if loss.startswith(("Poisson", "Tweedie")) else "identity"


class _Splits:
    """Each split as a test on a feature. A statistic's feature counts its splits that a row passes."""

    def __init__(self, info: dict[str, Any], trees: list[dict[str, Any]]) -> None:
        floats = info.get("float_features", [])
        categorical = {one["feature_index"]: one for one in info.get("categorical_features", [])}
        self.floats = {one["feature_index"]: (j, one) for j, one in enumerate(floats)}
        self.sources = [one["flat_feature_index"] for one in floats]
        self.found: dict[int, Split] = {}
        self.probes: dict[int, list[list[tuple[int, int]]]] = {}
        """By categorical column, for each of its features, a tree and a bit that show each split."""
        shown = {
            split["split_index"]: (t, bit)
            for t, tree in enumerate(trees)
            for bit, split in enumerate(tree["splits"] or [])
        }
        # Splits are numbered through all float borders, then one-hot values, then statistics' borders.
        runs = [([index], 1) for index, one in categorical.items() for _ in one.get("values") or []]
        for statistic in info.get("ctrs", []):
            runs.append(
                ([part.get("cat_feature_index") for part in statistic["elements"]], len(statistic["borders"]))
            )
        start = sum(len(one["borders"] or []) for one in floats)
        for columns, count in runs:
            used, start = [index for index in range(start, start + count) if index in shown], start + count
            if used and len(columns) > 1:
                raise Declined("it splits on target statistics of several columns together")
            if used:
                column = categorical[columns[0]]["flat_feature_index"]
                self.found |= {index: (len(self.sources), rank, True) for rank, index in enumerate(used)}
                self.probes.setdefault(column, []).append([shown[index] for index in used])
                self.sources.append(column)

    def __call__(self, split: dict[str, Any]) -> Split:
        if split["split_type"] == "FloatFeature":
            feature, info = self.floats[split["float_feature_index"]]
            return feature, split["border"], info["nan_value_treatment"] != "AsTrue"
        if (
            split["split_type"] not in ("OneHotFeature", "OnlineCtr")
            or split["split_index"] not in self.found
        ):
            raise Declined(
                "it splits on text or embeddings, or on categories in trees that are not symmetric"
            )
        return self.found[split["split_index"]]


def _symmetric(tree: dict[str, Any], splits: _Splits) -> tuple[Any, ...]:
    """The binary tree, level by level. The last split is the leaf number's highest bit, and the root.

    A branch that no training row reached is all zeros, and becomes one leaf: deep trees are mostly such.
    """
    tests = [splits(split) for split in reversed(tree["splits"] or [])] + [(0, 0.0, False)]
    leaves = 2 ** (len(tests) - 1)
    values = np.reshape(tree["leaf_values"], (leaves, -1)).astype(np.float64)
    cover = np.array(tree.get("leaf_weights") or np.full(leaves, np.nan), np.float64)
    used = values.any(axis=1) | (cover != 0)
    forks = np.concatenate(
        [used.reshape(2**level, -1).any(axis=1) for level in range(len(tests) - 1)] + [used & False]
    )
    kept = np.concatenate([[True], np.repeat(forks[: leaves - 1], 2)])
    left = np.where(forks[kept], 2 * forks[kept].cumsum() - 1, -1)
    by_node = np.repeat(np.array(tests, np.float64), 2 ** np.arange(len(tests)), axis=0)
    return (
        left,
        left + 1,
        by_node[kept],
        np.pad(cover, (leaves - 1, 0))[kept],
        np.pad(values, ((leaves - 1, 0), (0, 0)))[kept],
    )


def _nested(tree: dict[str, Any], splits: _Splits) -> tuple[Any, ...]:
    nodes, left = [tree], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes.extend([node["left"], node["right"]] if "split" in node else [])
    none = np.zeros(np.size(nodes[-1]["value"]))
    return (
        np.array(left),
        np.array(left) + 1,
        np.array(
            [splits(node["split"]) if "split" in node else (0, 0.0, False) for node in nodes], np.float64
        ),
        np.array([node.get("weight", 0.0) for node in nodes], np.float64),
        np.array([none + node.get("value", 0.0) for node in nodes]),
    )


def _labelled(model: Any, splits: _Splits, table: Table) -> dict[int, Callable[[Floats], Floats]]:
    def passed(column: int, cells: Floats) -> Floats:
        import catboost

        rows = np.repeat(dense(table.values[:1]), len(cells), axis=0)
        rows[:, column] = cells
        try:
            leaves = model.calc_leaf_indexes(
                catboost.Pool(table.build(rows), cat_features=model.get_cat_feature_indices())
            )
        except catboost.CatBoostError as error:
            raise Declined(f"it refuses a level of column {table.names[column]!r}") from error
        return np.transpose(
            [sum(leaves[:, tree] >> bit & 1 for tree, bit in one) for one in splits.probes[column]]
        )

    return {column: partial(passed, column) for column in splits.probes}
