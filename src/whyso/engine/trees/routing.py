"""Where rows go in a forest (see `Forest` for the form of its nodes).

Unsigned indices spare Numba's test for negative ones, which would cost as much as the work itself.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.jit import inlined, kernel

Codes: TypeAlias = NDArray[np.int32]
Bytes: TypeAlias = NDArray[np.uint8]
COLUMN, LOW, HIGH, SET, LEFT, RIGHT = range(6)
_LANES, _ITEMS, _ABREAST = 256, 2048, 16
_SMALL = 255  # in a tree with no more nodes, testing all for many rows at once beats following each row


@kernel
def routes(nodes: Codes, words: Any, narrow: Bools, columns: Codes, out: Bytes) -> None:
    """Fill ``out`` (nodes, rows) with 1 where a row would go left. ``columns`` is (columns, rows).

    ``narrow`` tells the columns whose bit sets are one word.
    """
    for node in range(len(nodes)):
        j = np.uintp(nodes[node, COLUMN])
        low = nodes[node, LOW]
        high = nodes[node, HIGH]
        at = nodes[node, SET]
        if nodes[node, LEFT] < 0:
            continue
        if at == 0:
            for r in range(columns.shape[1]):
                out[node, r] = (columns[j, r] >= low) & (columns[j, r] <= high)
        elif narrow[j]:
            word = np.uint32(words[at] | (low == 0))
            for r in range(columns.shape[1]):
                out[node, r] = word & np.uint32(1 << (columns[j, r] & 31)) != 0
        else:
            for r in range(columns.shape[1]):
                code = columns[j, r]
                out[node, r] = (words[np.uintp(at + (code >> 5))] >> (code & 31) & 1) | (
                    (code == 0) & (low == 0)
                )


@inlined
def _descend(
    nodes: Codes, words: Any, codes: Codes, changed: Bytes, swapping: bool, items: Any, count: Any
) -> None:
    """Take ``count`` items to their leaves, a few side by side, so that no step waits for the one before.

    The rows of ``items`` hold each one's node, the start of its own row among the flat ``codes``, and if
    ``swapping`` that of the row which gives the ``changed`` columns. They have room for `_ABREAST` more.
    """
    flat, cells, sets = nodes.reshape(-1), codes.reshape(-1), len(words) > 2
    at, own, lent = items[0], items[1], items[2]
    for k in range(count, count + _ABREAST):
        at[k], own[k], lent[k] = at[0], own[0], lent[0]
    for first in range(0, count, _ABREAST):
        done = 0  # negative once no item has a child
        while done >= 0:
            done = -1
            for k in range(_ABREAST):
                i = np.uintp(first + k)
                node = at[i] * np.uintp(6)
                j = np.uintp(flat[node + np.uintp(COLUMN)])
                code = cells[
                    own[i] + j + ((lent[i] - own[i]) * np.uintp(changed[j]) if swapping else np.uintp(0))
                ]
                left = (code >= flat[node + np.uintp(LOW)]) & (code <= flat[node + np.uintp(HIGH)])
                if sets:
                    word = flat[node + np.uintp(SET)]
                    left |= (words[np.uintp(word + (code >> 5) * (word > 0))] >> (code & 31) & 1) > 0
                child = flat[node + np.uintp(RIGHT) - np.uintp(left)]
                at[i] = max(np.intp(at[i]), child)  # a leaf stays, since children come after their parent
                done &= child


@kernel
def find_leaves(nodes: Codes, words: Any, narrow: Bools, starts: Ints, codes: Codes, out: Codes) -> None:
    """Fill ``out`` (trees, rows) with the leaf of each row of ``codes``."""
    rows, width = codes.shape
    goes, reached = np.empty((_SMALL, _LANES), np.uint8), np.empty((_SMALL, _LANES), np.uint8)
    for first in range(0, rows, _LANES):
        lanes = min(_LANES, rows - first)
        columns = np.empty((width, lanes), np.int32)
        for r in range(lanes):
            for j in range(width):
                columns[j, r] = codes[first + r, j]
        for tree in range(len(out)):
            root, size = starts[tree], starts[tree + 1] - starts[tree]
            if size > _SMALL:
                continue
            routes(nodes[root : root + size], words, narrow, columns, goes)
            for node in range(size - 1, -1, -1):
                if nodes[root + node, LEFT] < 0:
                    for r in range(lanes):
                        reached[node, r] = node
                    continue
                left = np.uintp(nodes[root + node, LEFT] - root)
                right = np.uintp(nodes[root + node, RIGHT] - root)
                for r in range(lanes):  # arithmetic, since a choice between two loads is not vectorised
                    other = reached[right, r]
                    reached[node, r] = other ^ ((reached[left, r] ^ other) & -goes[node, r])
            for r in range(lanes):
                out[tree, np.uintp(first + r)] = root + reached[0, r]

    items, unchanged = np.empty((3, _ITEMS + _ABREAST), np.uintp), np.zeros(width, np.uint8)
    for first in range(0, rows, _ITEMS):
        count = min(_ITEMS, rows - first)
        for i in range(count):
            items[1, i] = (first + i) * width
        for tree in range(len(out)):
            if starts[tree + 1] - starts[tree] > _SMALL:
                for i in range(count):
                    items[0, i] = starts[tree]
                _descend(nodes, words, codes, unchanged, False, items, count)
                for i in range(count):
                    out[tree, first + i] = items[0, i]


@kernel
def add_leaves(leaves: Codes, values: Floats, first_output: Ints, out: Floats) -> None:
    """Add to ``out`` (outputs, rows) the values of ``leaves`` (trees, rows)."""
    for tree in range(len(leaves)):
        for v in range(values.shape[1]):
            o = np.uintp(first_output[tree] + v)
            for r in range(leaves.shape[1]):
                out[o, r] += values[np.uintp(leaves[tree, r]), v]


@kernel
def reach_of_change(nodes: Codes, starts: Ints, changed: Bytes, only: int, out: Codes) -> None:
    """Fill ``out`` (nodes, 3): the first node on the way there that tests a ``changed`` column, or -1; and
    from which to which code of column ``only`` a row stays on that way.
    """
    for tree in range(len(starts) - 1):
        out[starts[tree], 0], out[starts[tree], 1], out[starts[tree], 2] = -1, 1, 2**31 - 1
    for node in range(len(nodes)):
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        if left < 0:
            continue
        first, low, high = out[node, 0], out[node, 1], out[node, 2]
        left_high, right_low = high, low
        if changed[nodes[node, COLUMN]]:
            first = node if first < 0 else first
            if nodes[node, COLUMN] == only and nodes[node, SET] == 0:
                left_high, right_low = min(high, nodes[node, HIGH]), max(low, nodes[node, HIGH] + 1)
            else:
                left_high = high = 0
        out[left, 0], out[left, 1], out[left, 2] = first, low, left_high
        out[right, 0], out[right, 1], out[right, 2] = first, right_low, high


@kernel
def first_turns(block: Codes, rows: Ints, donors: Ints) -> tuple[Codes, Ints]:
    """``given`` for `add_changes`, without the donors that change nothing in ``block`` or repeat an earlier
    one; and for every donor, the flat position of the first like it.
    """
    given, first = np.empty(donors.shape, np.int32), np.empty(donors.shape, np.intp)
    for r in range(len(rows)):
        for k in range(donors.shape[1]):
            like = k
            for other in range(k - 1, -2, -1):  # -1 is the row itself
                row, same = rows[r] if other < 0 else donors[r, other], True
                for j in range(block.shape[1]):
                    same &= block[row, j] == block[donors[r, k], j]
                like = other if same else like
            given[r, k] = block[donors[r, k], 0] if like == k else -1
            first[r, k] = r * donors.shape[1] + (k if like < 0 else like)
    return given, first


@kernel
def add_changes(
    nodes: Codes, words: Any, values: Floats, first_output: Ints, trees: Ints, codes: Codes, changed: Bytes,
    reach: Codes, rows: Ints, leaves: Codes, donors: Ints, given: Codes, out: Floats,
) -> None:  # fmt: skip
    """Add to ``out`` (outputs, rows * k) what changes when ``rows`` take columns from ``donors`` (rows, k).

    ``leaves`` (trees, rows) is where they are now. ``given`` (rows, k) holds the donors' codes for
    ``reach``, or -1 where nothing changes. Only a row that may leave its leaf is followed, from the first
    node that could turn it.
    """
    turns, width = donors.shape[1], codes.shape[1]
    items, met = np.empty((5, _ITEMS + turns + _ABREAST), np.uintp), np.empty(len(rows), np.uintp)
    for tree in trees:
        total = 0
        for r in range(len(rows)):
            met[np.uintp(total)] = r
            total += reach[np.uintp(leaves[tree, r]), 0] >= 0
        count = 0
        for m in range(total):
            row = met[m]
            leaf = np.uintp(leaves[tree, row])
            low, high = reach[leaf, 1], reach[leaf, 2]
            for k in range(turns):
                code, at = given[row, k], np.uintp(count)
                items[3, at], items[4, at] = row, k
                count += (code >= 0) & ((code < low) | (code > high))
            if count < _ITEMS and m < total - 1:
                continue
            for i in range(count):
                row = items[3, i]
                items[0, i] = reach[np.uintp(leaves[tree, row]), 0]
                items[1, i], items[2, i] = rows[row] * width, donors[row, items[4, i]] * width
            _descend(nodes, words, codes, changed, True, items, np.intp(count))
            for v in range(values.shape[1]):
                o = np.uintp(first_output[tree] + v)
                for i in range(count):
                    row = items[3, i]
                    step = values[items[0, i], v] - values[np.uintp(leaves[tree, row]), v]
                    out[o, np.uintp(np.intp(row) * turns + np.intp(items[4, i]))] += step
            count = 0


@inlined
def _next(nodes: Codes, words: Any, node: Any, code: Any) -> Any:
    at = nodes[node, SET]
    left = (code >= nodes[node, LOW]) & (code <= nodes[node, HIGH])
    left |= (words[np.uintp(at + (code >> 5) * (at > 0))] >> (code & 31) & 1) > 0
    return np.uintp(nodes[node, np.uintp(RIGHT - left)])


@kernel
def add_drops(
    nodes: Codes, words: Any, values: Floats, first_output: Ints, starts: Ints, codes: Codes, fills: Codes,
    players: Ints, sums: Floats, changes: Floats,
) -> None:  # fmt: skip
    """Add to ``sums`` (rows, outputs) the leaves of ``codes``, and to ``changes`` (rows, players, outputs)
    what changes when a player's columns come from ``fills``.

    Only a player that would turn the row on its way to its leaf can change anything.
    """
    seen, turned = np.zeros(changes.shape[1], np.intp), np.empty((changes.shape[1], 2), np.uintp)
    visit = 0
    for tree in range(len(starts) - 1):
        for r in range(len(codes)):
            node, count, visit = np.uintp(starts[tree]), 0, visit + 1
            while nodes[node, LEFT] >= 0:
                j = np.uintp(nodes[node, COLUMN])
                player = np.uintp(players[j])
                child, other = _next(nodes, words, node, codes[r, j]), _next(nodes, words, node, fills[r, j])
                if child != other and seen[player] != visit:
                    seen[player], turned[count, 0], turned[count, 1] = visit, player, other
                    count += 1
                node = child
            for i in range(count):
                player, other = turned[i, 0], turned[i, 1]
                while nodes[other, LEFT] >= 0:
                    j = np.uintp(nodes[other, COLUMN])
                    other = _next(nodes, words, other, fills[r, j] if players[j] == player else codes[r, j])
                for v in range(values.shape[1]):
                    changes[r, player, first_output[tree] + v] += values[other, v] - values[node, v]
            for v in range(values.shape[1]):
                sums[r, first_output[tree] + v] += values[node, v]
