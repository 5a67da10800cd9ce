"""Shapley values against a background, from the patterns of tests that rows fail (as in Woodelf, AAAI 2026).

At a leaf, a row matters only through the set of players whose tests it fails: A for the explained row, B
for a background row. If they overlap, no mixture of the two arrives. Otherwise one arrives when the
coalition has all of B and none of A, a game whose values are beta integrals of the sets' sizes. The
background is reduced to its distinct patterns once, and each distinct A is worked out once, so the cost
adds up over rows and background as long as the patterns are few.
"""

from functools import cache
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.special import beta

from whyso.core.arrays import Floats, Ints
from whyso.core.jit import inlined, inner, kernel
from whyso.engine.trees.paths import IS_LEAF, IS_LEFT, LEVEL, PARENT, PLAYER, SLOT, SLOTS
from whyso.engine.trees.routing import Bytes, Codes

Census = tuple[Ints, Any, Floats, Any]
"""For the leaves in order: how many patterns each has; for each slot, the patterns that fail it, as bits; and
each pattern's weight and its size."""


@cache
def integrals(most: int) -> Floats:
    """[a + 2, b + 2] is the integral of t^a (1 - t)^b over [0, 1], and 0 for a negative power."""
    powers = np.arange(most + 1)
    return np.pad(beta(powers[:, None] + 1, powers + 1), (2, 0))


@inlined
def _enter(steps: Codes, step: int, goes: Bytes, offset: int, fails: Any) -> None:
    """Fill this step's level of ``fails`` (levels, words, rows), which has a bit for each slot."""
    here, above = np.uintp(steps[step, LEVEL]), np.uintp(steps[step, LEVEL] - 1)
    node = np.uintp(steps[step, PARENT] - offset)
    side = np.uint8(steps[step, IS_LEFT])
    slot = steps[step, SLOT]
    for word in range(fails.shape[1]):
        bit = np.uint64(slot >> 6 == word) << np.uint64(slot & 63)
        for r in range(goes.shape[1]):
            fails[here, word, r] = fails[above, word, r] | (bit if goes[node, r] != side else np.uint64(0))


@inlined
def _number(fails: Any, level: int, slots: int, table: Any, numbers: Any, examples: Any) -> int:
    """Number the rows' distinct patterns, note a row of each in ``examples``, and return their count."""
    rows, here, count = len(numbers), np.uintp(level), 0
    if slots > 64 or rows == 1:
        for r in range(rows):
            numbers[r] = examples[r] = r
        return rows
    direct, last = slots < 32 and 1 << slots <= len(table), np.uint64(len(table) - 1)
    for r in range(rows):
        key = at = fails[here, 0, r]
        if not direct:
            at = (key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(36)) & last
            while table[at] and fails[here, 0, examples[table[at] - 1]] != key:
                at = (at + np.uint64(1)) & last
        if not table[at]:
            examples[count], examples[rows + count] = r, at
            count += 1
            table[at] = count
        numbers[r] = table[at] - 1
    for i in range(count):
        table[examples[rows + i]] = 0
    return count


@inner
def _scratch(depth: int, slots: int, rows: int) -> tuple[Any, Any, Any, Any]:
    size = 4096
    while size < 4 * rows:
        size *= 2
    fails = np.zeros((depth + 1, (slots + 63) // 64, rows), np.uint64)
    return fails, np.zeros(size, np.uint32), np.empty(rows, np.uint32), np.empty(2 * rows, np.uint32)


@kernel
def take_census(
    steps: Codes, depth: int, most: int, goes: Bytes, offset: int, row_weights: Floats, census: Census
) -> tuple[int, int]:
    """Fill ``census``, all zeros, from the background's ``goes``. Returns the words and patterns used."""
    counts, bits, weights, sizes = census
    fails, table, numbers, examples = _scratch(depth, most, goes.shape[1])
    leaf = word = first = 0
    for step in range(len(steps)):
        _enter(steps, step, goes, offset, fails)
        if not steps[step, IS_LEAF]:
            continue
        level, slots = steps[step, LEVEL], steps[step, SLOTS]
        counts[leaf] = count = _number(fails, level, slots, table, numbers, examples)
        for r in range(len(numbers)):
            weights[np.uintp(first + numbers[r])] += row_weights[r]
        for i in range(count):
            at, size = np.uintp(word + (i >> 6) * slots), 0
            for slot in range(slots):
                failed = fails[level, slot >> 6, examples[i]] >> np.uint64(slot & 63) & np.uint64(1)
                bits[at + np.uintp(slot)] |= failed << np.uint64(i & 63)
                size += failed > 0
            sizes[first + i] = size
        leaf, word, first = leaf + 1, word + (count + 63) // 64 * slots, first + count
    return word, first


@kernel
def add_values(
    steps: Codes, value: Floats, walks: Ints, depth: int, integral: Floats, census: Census, goes: Bytes,
    offset: int, pair_at: Codes, out: Floats,
) -> None:  # fmt: skip
    """Add the values to ``out`` (outputs, players, rows). With ``pair_at``, the pairs follow the players."""
    lanes, most, paired = goes.shape[1], len(integral) - 3, len(pair_at) > 0
    fails, table, numbers, examples = _scratch(depth, most, lanes)
    terms = most * (most + 1) // 2 if paired else most
    worth, sums, lists = np.empty((terms, lanes)), np.empty((2, terms)), np.empty((2, most), np.uintp)
    reached, rows, seated = np.empty(lanes, np.uint8), np.empty(lanes, np.uintp), np.zeros(most, np.intp)
    leaf = word = first = 0
    for walk in range(len(walks)):
        o = np.uintp(walks[walk, 2])
        for step in range(walks[walk, 0], walks[walk, 1]):
            _enter(steps, step, goes, offset, fails)
            seated[steps[step, SLOT]] = steps[step, PLAYER]
            if not steps[step, IS_LEAF]:
                continue
            level, slots, count = steps[step, LEVEL], steps[step, SLOTS], census[0][leaf]
            distinct = _number(fails, level, slots, table, numbers, examples)
            place = np.intp(level), np.intp(slots), count, np.intp(word), np.intp(first), distinct
            arriving = _meet(fails, examples, census, place, integral, paired, sums, lists, reached, worth)

            listed, every = 0, 4 * arriving > 3 * distinct  # a list of the rows pays if it is short
            for r in range(0 if every else lanes):
                rows[np.uintp(listed)] = r
                listed += reached[numbers[r]]
            high, low, size = 1, 0, value[step]
            for term in range(slots * (slots + 1) // 2 if paired else slots):
                if term < slots:
                    row = np.uintp(seated[term])
                else:
                    row = np.uintp(len(pair_at) + pair_at[seated[high], seated[low]])
                    high, low = (high + 1, 0) if low + 1 == high else (high, low + 1)
                for i in range(distinct if every else 0):
                    worth[term, i] = worth[term, i] if reached[i] else 0.0
                for r in range(lanes if every else 0):
                    out[o, row, r] += size * worth[term, numbers[r]]
                for r in range(listed):
                    out[o, row, rows[r]] += size * worth[term, numbers[rows[r]]]
            leaf, word, first = leaf + 1, word + (count + 63) // 64 * slots, first + count


@inlined
def _meet(
    fails: Any, examples: Any, census: Census, place: Any, integral: Floats, paired: bool,
    sums: Floats, lists: Any, reached: Bytes, worth: Floats,
) -> int:  # fmt: skip
    """For a leaf of value 1, each distinct A against all B: fill ``reached``, and there ``worth`` (terms, A).

    Returns how many A reach the leaf with any B.
    """
    (_, bits, weights, sizes), (level, slots, count, word, first, distinct) = census, place
    terms, arriving, one = slots * (slots + 1) // 2 if paired else slots, 0, np.uint64(1)
    for i in range(distinct):
        q = 0
        for part in range((slots + 63) // 64):  # lists[0] gets the slots of A, and lists[1] those of B
            key = fails[np.uintp(level), part, examples[i]]
            while key:
                lists[0, np.uintp(q)] = 64 * part + np.intp(trailing_zeros(key))
                q, key = q + 1, key & (key - one)
        found, lost, shared = False, 0.0, 0.0
        for block in range((count + 63) // 64):
            at = np.uintp(word + block * slots)
            apart = ~np.uint64(0) >> np.uint64(max(0, 64 * block + 64 - count))
            for a in range(q):
                apart &= ~bits[at + lists[0, a]]
            if apart and not found:
                found = True
                for term in range(terms):
                    sums[0, term] = sums[1, term] = 0.0
            while apart:
                bit, apart = trailing_zeros(apart), apart & (apart - one)
                pattern = np.uintp(first + 64 * block) + bit
                p, weight = np.intp(sizes[pattern]), weights[pattern]
                lost += weight * integral[np.uintp(p + 2), np.uintp(q + 1)]
                gain = weight * integral[np.uintp(p + 1), np.uintp(q + 2)]
                for slot in range(slots):
                    sums[0, slot] += gain * np.int32(bits[at + np.uintp(slot)] >> bit & one)
                if not paired:
                    continue
                shared, b = shared + weight * integral[p + 2, q], 0
                for slot in range(slots):
                    lists[1, np.uintp(b)] = slot
                    b += bool(bits[at + np.uintp(slot)] >> bit & one)
                for b in range(p):  # sums[1] is what a member of B has with any member of A
                    sums[1, lists[1, b]] -= weight * integral[p + 1, q + 1]
                    for c in range(b):
                        sums[0, _pair(slots, lists[1, b], lists[1, c])] += weight * integral[p, q + 2]
        reached[i], arriving = found, arriving + found
        for a in range(q if found else 0):
            sums[0, lists[0, a]] = -lost
            for slot in range(slots if paired else 0):
                if sums[1, slot]:
                    sums[0, _pair(slots, lists[0, a], np.uintp(slot))] = sums[1, slot]
            for c in range(a if paired else 0):
                sums[0, _pair(slots, lists[0, a], lists[0, c])] = shared
        for term in range(terms if found else 0):
            worth[term, i] = sums[0, term]
    return arriving


@inner
def _pair(slots: Any, one: Any, other: Any) -> Any:
    """A pair's term. The pairs follow the slots, by their higher member and then their lower."""
    high, low = np.intp(max(one, other)), np.intp(min(one, other))
    return np.uintp(slots + high * (high - 1) // 2 + low)
