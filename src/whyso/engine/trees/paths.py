"""A forest as one list of steps, depth first. Every row takes the same steps, so rows go side by side.

Each output of a tree is walked by itself, without the branches whose leaves are all zero for it. Tests on
one player are merged along a path: the player has one slot there, however often it is tested.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.errors import InputError
from whyso.core.jit import kernel
from whyso.engine.trees.forest import Forest
from whyso.engine.trees.routing import COLUMN, LEFT, RIGHT, Codes

PARENT, IS_LEFT, LEVEL, PLAYER, SLOT, EARLIER, SLOTS, IS_LEAF = range(8)
"""The columns of a step. EARLIER is the level of the player's last test before this one, or 0."""
MOST_PAIRED = 5000


@dataclass(frozen=True, eq=False)
class Paths:
    steps: Codes
    share: Floats
    """(steps,): of the parent's cover."""
    value: Floats
    """(steps,): at a leaf."""
    walks: Ints
    """(walks, 5): the first step, the end, the output, the most slots on a path, and the tree."""
    players: Ints
    """The players that any node tests. A step's PLAYER is a position among them."""

    @cached_property
    def depth(self) -> int:
        return int(self.steps[:, LEVEL].max(initial=0))

    @cached_property
    def pairs(self) -> tuple[Ints, Codes]:
        """(pairs, 2): the players that share a path; and (players, players): each such pair's position."""
        if len(self.players) > MOST_PAIRED:
            raise InputError(
                f"The trees use {len(self.players):,} features; interactions take at most {MOST_PAIRED:,}."
            )
        met = np.zeros((len(self.players), len(self.players)), bool)
        _meetings(self.steps, self.depth, met)
        first, second = np.nonzero(np.triu(met | met.T, 1))
        positions = np.zeros(met.shape, np.int32)
        positions[first, second] = positions[second, first] = np.arange(len(first))
        return self.players[np.c_[first, second]], positions


def paths(forest: Forest, owners: Ints) -> Paths:
    """``owners`` is the player of each of the forest's columns."""
    players, owners = np.unique(owners, return_inverse=True)
    alive = forest.values != 0
    _spread_up(forest.nodes, alive)
    count = int(alive.sum())
    steps, share, value = np.empty((count, 8), np.int32), np.empty(count), np.empty(count)
    walks = np.zeros((int(alive[forest.starts[:-1]].sum()), 5), np.intp)
    count = _walk(
        forest.nodes,
        forest.starts,
        forest.first_output,
        forest.values,
        forest.cover,
        alive,
        owners,
        steps,
        share,
        value,
        walks,
    )
    return Paths(steps[:count], share[:count], value[:count], walks[walks[:, 1] > walks[:, 0]], players)


@kernel
def _spread_up(nodes: Codes, alive: Bools) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node, LEFT] >= 0:
            for v in range(alive.shape[1]):
                alive[node, v] = alive[nodes[node, LEFT], v] or alive[nodes[node, RIGHT], v]


@kernel
def _walk(
    nodes: Codes, starts: Ints, first_output: Ints, values: Floats, cover: Floats, alive: Bools, owners: Ints,
    steps: Codes, share: Floats, value: Floats, walks: Ints,
) -> int:  # fmt: skip
    """The nodes are in depth-first order already, so a node's path is the last step seen at each level."""
    above, level = np.zeros(len(nodes), np.intp), np.zeros(len(nodes), np.intp)
    path = np.zeros(len(nodes) + 1, np.intp)
    count = done = 0
    for tree in range(len(starts) - 1):
        for v in range(values.shape[1]):
            if not alive[starts[tree], v]:
                continue
            walks[done, 0], walks[done, 2], walks[done, 4] = count, first_output[tree] + v, tree
            for node in range(starts[tree], starts[tree + 1]):
                left, right, parent, depth = nodes[node, LEFT], nodes[node, RIGHT], above[node], level[node]
                if left >= 0:
                    above[left] = above[right] = node
                    level[left] = level[right] = depth + 1
                if depth == 0 or not alive[node, v]:
                    continue
                player, earlier = owners[nodes[parent, COLUMN]], depth - 1
                while earlier and steps[path[earlier], PLAYER] != player:
                    earlier -= 1
                slots = steps[path[depth - 1], SLOTS] if depth > 1 else 0
                steps[count, PARENT], steps[count, IS_LEFT] = parent, nodes[parent, LEFT] == node
                steps[count, LEVEL], steps[count, PLAYER], steps[count, EARLIER] = depth, player, earlier
                steps[count, SLOT] = steps[path[earlier], SLOT] if earlier else slots
                steps[count, SLOTS], steps[count, IS_LEAF] = slots + (earlier == 0), left < 0
                share[count] = cover[node] / cover[parent] if cover[parent] else 0.5
                value[count], path[depth] = values[node, v], count
                walks[done, 3] = max(walks[done, 3], steps[count, SLOTS])
                count += 1
            walks[done, 1] = count
            done += 1
    return count


@kernel
def _meetings(steps: Codes, depth: int, met: Bools) -> None:
    seated = np.zeros(depth + 1, np.intp)
    for step in range(len(steps)):
        seated[steps[step, SLOT]] = steps[step, PLAYER]
        for slot in range(steps[step, SLOT]):
            met[seated[slot], steps[step, PLAYER]] = True
