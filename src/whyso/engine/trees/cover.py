"""Path-dependent Shapley values: an absent feature follows each branch by its share of the training weight.

Quadrature TreeSHAP (arXiv:2605.04497). Along a path, let h be 1 if the row passes all of a player's tests
and c the product of their shares, and g(t) = t h + (1 - t) c. A leaf of value v gives the player the
integral over t of v P(t) r(t), where P is the product of all players' g and r = (h - c) / g; a pair gets v
P r r'. That is a polynomial, so Gauss-Legendre points make it exact, and as all factors lie in [0, 1] it is
stable at any depth. P is carried down the tree and the sums of v P up. Each step adds that sum times the
change that it makes to r.
"""

from functools import cache

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.jit import inner, kernel
from whyso.engine.trees.paths import EARLIER, IS_LEAF, IS_LEFT, LEVEL, PARENT, PLAYER, SLOT, SLOTS
from whyso.engine.trees.routing import Bytes, Codes


@cache
def quadrature(most: int) -> Floats:
    """(2, most + 1, most): the points and weights on [0, 1] of every rule of up to ``most`` points."""
    rules = np.zeros((2, most + 1, most))
    for count in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[:, count, :count] = (points + 1) / 2, weights / 2
    return rules


@kernel
def add_values(
    steps: Codes, share: Floats, value: Floats, walks: Ints, depth: int, rules: Floats, goes: Bytes,
    offset: int, pair_at: Codes, out: Floats,
) -> None:  # fmt: skip
    """Add to ``out`` (outputs, players, rows). With ``pair_at``, the pairs follow the players there.

    ``goes`` (nodes from ``offset`` on, rows) is 1 where a row goes left.
    """
    lanes, most = goes.shape[1], rules.shape[2]
    passes = np.ones((depth + 1, lanes))
    down, up = np.ones((depth + 1, most, lanes)), np.zeros((depth + 1, most, lanes))
    gains, plain, mixed = np.empty((most, lanes)), np.empty(lanes), np.empty(lanes)
    # For each level: c, and at each point 1 / g and r for a row that passes. Level 0 is an untested player.
    shares, inverse, bracket = np.ones(depth + 1), np.ones((depth + 1, most)), np.zeros((depth + 1, most))
    path, latest = np.zeros(depth + 1, np.intp), np.zeros(depth + 1, np.intp)
    failing, ratio = np.empty(most), np.empty((most, 3))
    for walk in range(len(walks)):
        o, points, level = walks[walk, 2], (walks[walk, 3] + 1) // 2, 0
        for k in range(points):
            failing[k] = -1 / (1 - rules[0, points, k])
        for step in range(walks[walk, 0], walks[walk, 1] + 1):
            until = steps[step, LEVEL] if step < walks[walk, 1] else 1
            while level >= until:  # leave the steps that are not above this one
                last, here, above = path[level], np.uintp(level), np.uintp(level - 1)
                before, player = np.uintp(steps[last, EARLIER]), np.uintp(steps[last, PLAYER])
                for k in range(points):
                    turned = rules[1, points, k] * (failing[k] - bracket[before, k])
                    passed = rules[1, points, k] * (bracket[here, k] - failing[k])
                    if steps[last, IS_LEAF] and not len(pair_at):  # its sum is made here, and never stored
                        a, b, c = ratio[k, 0], ratio[k, 1], ratio[k, 2]
                        for r in range(lanes):
                            was, now = passes[before, r], passes[here, r]
                            total = down[above, k, r] * (a + b * was + c * now)
                            up[above, k, r] += total
                            out[o, player, r] += total * (turned * was + passed * now)
                        continue
                    for r in range(lanes):
                        total = up[here, k, r]
                        gain = total * (turned * passes[before, r] + passed * passes[here, r])
                        out[o, player, r] += gain
                        gains[k, r] = gain
                    for r in range(lanes):
                        up[above, k, r] += up[here, k, r]
                        up[here, k, r] = 0.0
                if len(pair_at):
                    _add_pairs(
                        steps,
                        path,
                        latest,
                        last,
                        points,
                        gains,
                        failing,
                        bracket,
                        passes,
                        plain,
                        mixed,
                        pair_at,
                        out[o],
                    )
                latest[steps[last, SLOT]] = steps[last, EARLIER]
                level -= 1
            if step == walks[walk, 1]:
                break
            above, level = np.uintp(level), level + 1
            here, before = np.uintp(level), np.uintp(steps[step, EARLIER])
            path[here], latest[steps[step, SLOT]] = step, level
            node, side = np.uintp(steps[step, PARENT] - offset), np.uint8(steps[step, IS_LEFT])
            for r in range(lanes):
                passes[here, r] = passes[before, r] * np.int32(goes[node, r] == side)
            shares[here] = shares[before] * share[step]
            scale = value[step] if steps[step, IS_LEAF] else 1.0
            for k in range(points):
                t = rules[0, points, k]
                inverse[here, k] = 1 / (t + (1 - t) * shares[here])
                bracket[here, k] = (1 - shares[here]) * inverse[here, k]
                # The new g over the old, for a row that failed earlier, fails here, or passes.
                ratio[k, 0] = a = scale * share[step]
                ratio[k, 1] = b = scale * (1 - t) * shares[here] * inverse[before, k] - a
                ratio[k, 2] = c = scale * t * inverse[before, k]
                if not steps[step, IS_LEAF]:
                    for r in range(lanes):
                        down[here, k, r] = down[above, k, r] * (
                            a + b * passes[before, r] + c * passes[here, r]
                        )
                elif len(pair_at):
                    for r in range(lanes):
                        up[here, k, r] = down[above, k, r] * (a + b * passes[before, r] + c * passes[here, r])


@inner
def _add_pairs(
    steps: Codes, path: Ints, latest: Ints, step: int, points: int, gains: Floats, failing: Floats,
    bracket: Floats, passes: Floats, plain: Floats, mixed: Floats, pair_at: Codes, out: Floats,
) -> None:  # fmt: skip
    """A step's gains, times the present r of each other player on the path."""
    lanes = len(plain)
    for r in range(lanes):
        plain[r] = 0.0
    for k in range(points):
        for r in range(lanes):
            plain[r] += failing[k] * gains[k, r]
    for slot in range(steps[step, SLOTS]):
        if slot == steps[step, SLOT]:
            continue
        level = np.uintp(latest[slot])
        row = np.uintp(len(pair_at) + pair_at[steps[step, PLAYER], steps[path[level], PLAYER]])
        for r in range(lanes):
            mixed[r] = 0.0
        for k in range(points):
            weight = bracket[level, k]
            for r in range(lanes):
                mixed[r] += weight * gains[k, r]
        for r in range(lanes):
            out[row, r] += plain[r] + passes[level, r] * (mixed[r] - plain[r])


@kernel
def add_one_row(
    steps: Codes, share: Floats, value: Floats, walks: Ints, depth: int, rules: Floats, goes: Bytes,
    offset: int, out: Floats,
) -> None:  # fmt: skip
    """`add_values` for a lone row, which has nothing to share the bookkeeping with: all down, then all up."""
    longest, most = 0, rules.shape[2]
    for walk in range(len(walks)):
        longest = max(longest, walks[walk, 1] - walks[walk, 0])
    passes, shares, sums = np.ones(depth + 1), np.ones(depth + 1), np.zeros((depth + 1, most))
    down = np.ones((depth + 1, most))
    inverse = np.ones((depth + 1, most))
    bracket = np.zeros((depth + 1, most))
    ends, changes = np.empty((longest, most)), np.empty((longest, most))
    for walk in range(len(walks)):
        first, end, o = np.uintp(walks[walk, 0]), np.uintp(walks[walk, 1]), np.uintp(walks[walk, 2])
        points = np.uintp((walks[walk, 3] + 1) // 2)
        for step in range(first, end):
            here, above = np.uintp(steps[step, LEVEL]), np.uintp(steps[step, LEVEL] - 1)
            before, node = np.uintp(steps[step, EARLIER]), np.uintp(steps[step, PARENT] - offset)
            h = passes[here] = passes[before] * np.int32(goes[node, 0] == steps[step, IS_LEFT])
            c = shares[here] = max(shares[before] * share[step], 1e-150)  # so that g can be divided by
            for k in range(points):
                g = c + rules[0, points, k] * (h - c)
                product, reciprocal = down[above, k] * g * inverse[before, k], 1 / g
                changes[step - first, k] = rules[1, points, k] * ((h - c) * reciprocal - bracket[before, k])
                down[here, k], inverse[here, k], bracket[here, k] = product, reciprocal, (h - c) * reciprocal
                ends[step - first, k] = value[step] * product
        for back in range(end - first):
            last, gain = end - np.uintp(1) - back, 0.0
            here, above = np.uintp(steps[last, LEVEL]), np.uintp(steps[last, LEVEL] - 1)
            for k in range(points):
                total, sums[here, k] = sums[here, k] + ends[last - first, k], 0.0
                sums[above, k] += total
                gain += total * changes[last - first, k]
            out[o, np.uintp(steps[last, PLAYER]), 0] += gain
