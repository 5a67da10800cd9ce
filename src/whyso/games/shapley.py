"""Shapley values of a game, from the values of its coalitions."""

from math import comb

import numpy as np

from whyso.core.arrays import Floats
from whyso.games.design import Design
from whyso.games.refit import refit


def exact(values: Floats, empty: Floats, full: Floats) -> Floats:
    """(games, players, outputs), from ``values`` (games, coalitions, outputs) of `all_coalitions`.

    ``empty`` and ``full`` are (games, outputs).
    """
    table = np.concatenate([empty[:, None], values, full[:, None]], axis=1)
    games, count, outputs = table.shape
    players = count.bit_length() - 1
    by_size = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    weights = by_size[np.bitwise_count(np.arange(count // 2))]
    out = np.empty((games, players, outputs))
    for player in range(players):
        halves = table.reshape(games, -1, 2, 2**player, outputs)
        # Differences first, so that a player who never matters gets exactly zero.
        out[:, player] = weights @ (halves[:, :, 1] - halves[:, :, 0]).reshape(games, -1, outputs)
    return out


def regression(design: Design, values: Floats, total: Floats) -> tuple[Floats, Floats]:
    """One game's estimates (players, outputs), which sum to ``total``, and the weighted observations.

    ``values`` (coalitions, outputs) follows ``design.masks``. Only the odd part of a game, half the
    difference between a coalition and its complement, bears on Shapley values.
    """
    pairs, players = design.signs.shape
    odd = (values[:pairs] - values[pairs:]) / 2
    observed = design.root[:, None] * (odd - design.balance[:, None] * total / 2)
    return design.solver @ observed + total / players, observed


def estimate(design: Design, values: Floats, total: Floats) -> tuple[Floats, Floats, bool]:
    """`regression` with odd interactions fitted too: estimates, variances, and whether triples paid."""
    shapley, observed = regression(design, values, total)
    residuals = observed - design.basis @ (design.basis.T @ observed)
    pairs = len(design.signs)
    fit = refit(design, shapley, residuals, values[:pairs] + values[pairs:])
    return shapley + fit.shift, design.spread @ fit.errors**2, fit.sparse
