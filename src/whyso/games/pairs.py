"""The Shapley interaction index of every pair of players (Grabisch and Roubens, 1999).

It is a weighted mean of the pair's second difference, v(S+i+j) - v(S+i) - v(S+j) + v(S), over the
coalitions S of the others. Pairs are in the order of ``np.triu_indices(players, 1)``.
"""

from itertools import combinations
from math import comb

import numpy as np

from whyso.core.arrays import Bools, Floats
from whyso.core.seeds import generator

LEAST_DRAWS = 4


def exact(table: Floats) -> Floats:
    """(games, pairs, outputs), from all values (games, 2**players, outputs) in binary order."""
    games, count, outputs = table.shape
    players = count.bit_length() - 1
    by_size = np.array([1 / ((players - 1) * comb(players - 2, size)) for size in range(players - 1)])
    weights = by_size[np.bitwise_count(np.arange(count // 4))]
    out = np.empty((games, comb(players, 2), outputs))
    for pair, (i, j) in enumerate(combinations(range(players), 2)):
        corners = table.reshape(games, -1, 2, 2 ** (j - i - 1), 2, 2**i, outputs)
        out[:, pair] = weights @ np.diff(np.diff(corners, axis=2), axis=4).reshape(games, -1, outputs)
    return out


def draw_size(players: int) -> int:
    """The coalitions of one draw."""
    return 2 * (1 + players + comb(players, 2))


def sample(players: int, draws: int, seed: int) -> Bools:
    """(draws * `draw_size`, players): random coalitions and their complements, each with all that lie within
    two changes of it.

    One such set gives every pair's second difference, so a pair's error comes only from the higher
    interactions that it is part of. The complement cancels those of three players.
    """
    rng = generator(seed, "pairs", players)
    coins = rng.random((draws, 1, players))
    # Spread evenly from 0 to a half; the complements cover the other half.
    shares = (np.arange(draws) + rng.random(draws)) / (2 * draws)
    centres = coins < shares[:, None, None]
    one, (first, second) = np.eye(players, dtype=bool), np.triu_indices(players, 1)
    changes = np.concatenate([np.zeros((1, players), bool), one, one[first] | one[second]])
    return (np.stack([centres, ~centres], axis=1) ^ changes).reshape(-1, players)


def estimate(masks: Bools, values: Floats) -> tuple[Floats, Floats]:
    """Estimates and variances (games, pairs, outputs), from a `sample`'s values (games, masks, outputs)."""
    players = masks.shape[1]
    half, (first, second) = draw_size(players) // 2, np.triu_indices(players, 1)
    values = values.reshape(len(values), -1, 2, half, values.shape[2])
    centres = masks[::half].reshape(-1, 2, players)
    own, single, double = values[..., :1, :], values[..., 1 : players + 1, :], values[..., players + 1 :, :]
    signs = np.where(centres[..., first] == centres[..., second], 1.0, -1.0)[..., None]
    draws = (signs * ((double - single[..., first, :]) - (single[..., second, :] - own))).mean(axis=2)
    return draws.mean(axis=1), draws.var(axis=1, ddof=1) / draws.shape[1]
