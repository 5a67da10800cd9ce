"""scikit-learn's trees, forests and gradient boosting."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from whyso.core.arrays import Floats, Ints
from whyso.core.table import Table
from whyso.engine.backend import Declined
from whyso.engine.trees.reading import Link, Reading, as_positions

_SINGLE = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_BINNED = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
KINDS = (*_SINGLE, *_FORESTS, *_BOOSTED, *_BINNED)


def read(model: Any) -> Reading:
    if isinstance(model, _BINNED):
        return _read_binned(model)
    boosted = isinstance(model, _BOOSTED)
    members = (
        [model]
        if isinstance(model, _SINGLE)
        else list(model.estimators_.flat if boosted else model.estimators_)
    )
    if boosted and model.init not in (None, "zero"):
        raise Declined("its boosting starts from another model")
    trees = [member.tree_ for member in members]
    states = [one.__getstate__()["nodes"] for one in trees]

    def joined(name: str) -> Any:
        return np.concatenate([nodes[name] for nodes in states])

    threshold, left = joined("threshold"), joined("left_child")
    sets, words, known = np.empty(0, np.intp), np.empty((0, 1), np.uint32), {}
    if getattr(model, "is_categorical_", None) is not None:  # from scikit-learn 1.10 on
        kinds = joined("split_kind") * (left >= 0)
        if kinds.max() > 1:
            raise Declined("its trees split categories by a hash")
        sets, known = np.flatnonzero(kinds), _known_levels(model)
        threshold[sets], words = np.nan, joined("left_cat_bitset")[sets]
    votes = is_classifier(model) and not boosted
    if votes and len(model.classes_) < 2:
        raise Declined("it knows one class only")
    values = np.concatenate([one.value[:, 0, 1:] if votes else one.value[:, :, 0] for one in trees])
    return Reading(
        sizes=np.array([one.node_count for one in trees]),
        left=left,
        right=joined("right_child"),
        feature=joined("feature"),
        threshold=threshold,
        missing_left=joined("missing_go_to_left").astype(bool),
        cover=joined("weighted_n_node_samples"),
        values=values * (model.learning_rate if boosted else 1 / len(trees)),
        first_output=np.arange(len(trees)) % (model.estimators_.shape[1] if boosted else 1),
        link=_link(model) if boosted else "identity",
        slope=2.0 if boosted and model.loss == "exponential" else 1.0,
        votes=votes,
        accepts_nan=get_tags(model).input_tags.allow_nan,
        accepts_infinity=False,
        categories=_members(sets, words),
        labelled=partial(_labelled, known),
    )


def _members(nodes: Ints, words: Any) -> tuple[Ints, Ints]:
    """Nodes and their categories, from a row of 32-bit words for each."""
    at, category = np.nonzero(np.unpackbits(words.astype("<u4").view(np.uint8), axis=1, bitorder="little"))
    return nodes[at], category


def _known_levels(model: Any) -> dict[int, list[Any]]:
    levels = model._preprocessor.transformers_[0][1].categories_
    columns = np.flatnonzero(model.is_categorical_).tolist()
    return {
        j: [level for level in one.tolist() if level == level] for j, one in zip(columns, levels, strict=True)
    }


def _labelled(known: dict[int, list[Any]], table: Table) -> dict[int, Callable[[Floats], Floats]]:
    return {j: partial(as_positions, table, j, known=levels) for j, levels in known.items()}


def _link(model: Any) -> Link:
    return "logistic" if is_classifier(model) else "exp" if model.loss in ("poisson", "gamma") else "identity"


def _read_binned(model: Any) -> Reading:
    trees = [one for iteration in model._predictors for one in iteration]
    nodes = np.concatenate([one.nodes for one in trees])
    sizes = np.array([len(one.nodes) for one in trees])
    leaf = nodes["is_leaf"].astype(bool)
    categorical = np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf)
    threshold = nodes["num_threshold"].astype(np.float64)
    threshold[categorical] = np.nan
    sets = [one.raw_left_cat_bitsets for one in trees]
    first_set = np.repeat(np.cumsum([0, *map(len, sets)])[:-1], sizes)
    words = np.concatenate(sets)[(first_set + nodes["bitset_idx"])[categorical]]

    columns, known = np.arange(model.n_features_in_), {}
    if model._preprocessor is not None:  # it numbers the categories, and moves their columns to the front
        columns, known = np.argsort(~model.is_categorical_, kind="stable"), _known_levels(model)
    return Reading(
        sizes=sizes,
        left=np.where(leaf, -1, nodes["left"].astype(np.intp)),
        right=nodes["right"].astype(np.intp),
        feature=columns[nodes["feature_idx"]],
        threshold=threshold,
        missing_left=nodes["missing_go_to_left"].astype(bool),
        cover=nodes["count"].astype(np.float64),
        values=nodes["value"][:, None].astype(np.float64),
        first_output=np.arange(len(trees)) % model.n_trees_per_iteration_,
        categories=_members(categorical, words),
        link=_link(model),
        single=lambda table: False,
        labelled=partial(_labelled, known),
    )
