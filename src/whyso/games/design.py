"""Which coalitions to evaluate: all of them, or a sample paired with its complements and even across sizes.

The sample is that of Leverage SHAP (Musco and Witter, arXiv:2410.01917).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.seeds import generator


def covers(players: int, budget: int) -> bool:
    """Whether the budget reaches every coalition. The empty and the full one are free."""
    return 2**players - 2 <= budget


def least_budget(players: int) -> int:
    """Enough to tell every player apart, with pairs to spare for the standard errors."""
    return min(2**players - 2, 2 * players + 8)


def all_coalitions(players: int) -> Bools:
    """(2**players - 2, players). Row i is the number i + 1 in binary, player 0 being the lowest bit."""
    numbers = np.arange(1, 2**players - 1, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(numbers, axis=1, count=players, bitorder="little").view(bool)


@dataclass(frozen=True, eq=False)
class Design:
    """A sample and its weighted regression, factorised once for every game that uses it."""

    signs: Floats
    """(pairs, players): +1 for a member of the pair's smaller coalition, else -1."""
    root: Floats
    """(pairs,): the square root of the pair's weight."""
    basis: Floats
    """(pairs, players): times its transpose, the projection on the weighted regression's columns."""
    inverse: Floats
    """(players, players): from coordinates in ``basis`` to values."""
    free: Floats
    """(pairs,): one minus the pair's leverage."""
    solver: Floats
    """(players, pairs): from weighted observations to values that sum to zero."""
    spread: Floats
    """(players, pairs): from squared weighted residuals to variances."""

    @cached_property
    def balance(self) -> Floats:
        """(pairs,): the mean sign, which is -1 for the empty coalition and 0 for half the players."""
        return self.signs.mean(axis=1)

    @cached_property
    def by_player(self) -> NDArray[np.int8]:
        return np.ascontiguousarray(self.signs.T, np.int8)

    @cached_property
    def centred(self) -> Floats:
        """(players, pairs): signs less their mean. Plain signs nearly all agree in a small coalition."""
        return np.ascontiguousarray(self.signs.T) - self.balance

    @property
    def masks(self) -> Bools:
        """The smaller coalitions, then their complements."""
        return np.concatenate([self.signs > 0, self.signs < 0])


def sample(players: int, budget: int, seed: int) -> Design:
    sizes = np.arange(1, players // 2 + 1)
    share = np.where(2 * sizes == players, 0.5, 1.0)  # the middle size pairs with itself
    exist = np.array([float(min(comb(players, min(size, 40)), 2**60)) for size in sizes.tolist()]) * share
    counts = _allocate(budget // 2, share, exist)
    weights = np.repeat(share / (sizes * (players - sizes)) / counts, counts)
    unsampled = np.repeat(1 - counts / exist, counts)
    rng = generator(seed, "coalitions", players)
    while True:
        classes = zip(sizes.tolist(), counts.tolist(), exist, strict=True)
        members = [_draw(rng, players, size, count, existing) for size, count, existing in classes]
        try:
            return _factorise(2.0 * np.concatenate(members) - 1, np.sqrt(weights / weights.sum()), unsampled)
        except LinAlgError:  # two players could not be told apart, which the least budgets can bring
            continue


def _allocate(pairs: int, share: Floats, exist: Floats) -> Ints:
    """Equal shares of ``pairs`` for all sizes. A size that has fewer coalitions passes the rest on."""
    counts = np.zeros(len(share), np.intp)
    for i in np.argsort(exist / share, kind="stable"):
        fair = (pairs - counts.sum()) * share[i] / share[counts == 0].sum()
        counts[i] = min(exist[i], max(1, round(fair)))
    return counts


def _draw(rng: np.random.Generator, players: int, size: int, count: int, exist: float) -> Bools:
    """``count`` different coalitions of one size, none the complement of another."""
    if exist <= 4 * count:
        listed = np.array(list(combinations(range(players), size)))[: int(exist)]
        members = np.zeros((count, players), bool)
        np.put_along_axis(members, listed[rng.choice(len(listed), count, replace=False)], True, axis=1)
        return members
    found: dict[bytes, Bools] = {}
    while len(found) < count:
        drawn = rng.permuted(np.tile(np.arange(players) < size, (count - len(found), 1)), axis=1)
        found |= {key.tobytes(): row for key, row in zip(drawn ^ drawn[:, :1], drawn, strict=True)}
    return np.array(list(found.values()))


def _factorise(signs: Floats, root: Floats, unsampled: Floats) -> Design:
    players = signs.shape[1]
    columns = root[:, None] * (signs - signs.mean(axis=1, keepdims=True)) / 2
    gram = columns.T @ columns
    # The values' sum is known, not fitted. Filling that direction makes the matrix invertible.
    factor = cholesky(gram + np.trace(gram) / players**2, lower=True)
    if factor.diagonal().min() < 1e-5 * factor.diagonal().max():
        raise LinAlgError
    inverse = solve_triangular(factor, np.eye(players), lower=True)
    basis = columns @ inverse.T
    solver = inverse.T @ basis.T
    free = np.maximum(1 - np.einsum("ij,ij->i", basis, basis), 1e-6)
    return Design(signs, root, basis, inverse, free, solver, solver**2 * (unsampled / free))
