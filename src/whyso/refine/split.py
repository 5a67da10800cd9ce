"""Training and held-out rows, with every set of duplicates on one side."""

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Ints
from whyso.core.seeds import generator
from whyso.refine.target import Target

_LEAST_DISTINCT = 30


def duplicate_sets(features: pd.DataFrame) -> Ints:
    """(rows,): a number that rows with the same features share.

    With very few different rows, as with three yes/no columns, equal rows are different cases that happen
    to agree. Holding out whole sets would then test the model only on combinations that it never saw.
    """
    sets, distinct = pd.factorize(pd.util.hash_pandas_object(features, index=False))
    return sets if len(distinct) >= _LEAST_DISTINCT else np.arange(len(features))


def hold_out(sets: Ints, target: Target, rows: Ints, share: float, seed: int) -> Bools:
    """For each of ``rows``, whether it is held out: about ``share`` of each class, and never all of one."""
    _, first, member, sizes = np.unique(
        sets[rows], return_index=True, return_inverse=True, return_counts=True
    )
    classes = np.zeros(len(rows), np.intp) if target.classes is None else target.codes[rows]
    order = generator(seed, "split", len(rows)).permutation(len(first))
    held = np.zeros(len(first), bool)
    for label in np.unique(classes):
        ours = order[classes[first[order]] == label]
        before = sizes[ours].cumsum() - sizes[ours]
        held[ours[:-1]] = (before + sizes[ours] / 2 <= share * sizes[ours].sum())[:-1]
    for label in np.setdiff1d(classes, classes[~held[member]]):  # its rows duplicate those of other classes
        held[member[np.argmax(classes == label)]] = False
    if not held.any():
        held[order[np.argmax(np.bincount(classes[first])[classes[first[order]]])]] = True
    return held[member]
