"""Third-order terms that take noise out of the Shapley regression.

Paired sampling cancels every even interaction, so the regression's error comes from odd ones, mostly of
order three. Each term here is a game whose Shapley values are known. What the terms explain is counted
exactly, and only the rest is left to the sample. There are two kinds:

- smooth: the cubic part of a weighted sum of players, such as a link function makes;
- sparse: products of three players, as in OddSHAP (arXiv:2602.01399). That paper finds them with boosted
  trees. We score them directly, among the triples whose pairs show in the even part of the same sample.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from whyso.core.arrays import Floats, Ints
from whyso.core.work import checkpoint
from whyso.games.design import Design

_MOST_TRIPLES, _MOST_CELLS = 400, 2**23
_LEADING_PAIRS = 200
_HELD_OUT = slice(3, None, 7)  # these pairs never choose a triple, so their errors are honest


@dataclass(frozen=True, eq=False)
class Fit:
    shift: Floats
    """(players, outputs): what the terms add to the regression's estimates."""
    residuals: Floats
    errors: Floats
    """The residuals as large as they would be on pairs that the terms were not fitted to."""
    sparse: bool = False


def refit(design: Design, shapley: Floats, residuals: Floats, even: Floats) -> Fit:
    """The best of no terms, the smooth ones, and those with ever more triples, as far as the sample tells."""
    pairs, players = design.signs.shape
    spare, noise = pairs - players, np.sum(residuals**2)
    fit = Fit(np.zeros_like(shapley), residuals, residuals)
    if spare < 16 or noise <= 1e-24 * np.sum(shapley**2):
        return fit
    terms = _Terms(design, residuals)
    terms.add(*_smooth(design, shapley, 2 if spare >= 60 else 1))
    fit = min(fit, terms.fit(0.0), key=lambda option: np.sum(option.errors**2))
    if spare < 3 * players:
        return fit
    direction = np.linalg.svd(fit.residuals.T @ fit.residuals)[0][:, 0]
    strength = _pair_strength(design, even @ direction)
    # Normal noise has a kurtosis of 3. If no pair stands out among so many, no few triples will.
    if players > 45 and np.mean(strength**2) <= 3.5 * np.mean(strength) ** 2:
        return fit
    search = _Search(design, strength, direction)
    most, inflation = min(spare // 3, _MOST_TRIPLES, _MOST_CELLS // pairs), 1.0
    for count in (most // 8, most // 4, most - most // 8 - most // 4):
        checkpoint()
        triples = search.best(fit.residuals, count)
        if not len(triples):
            break
        terms.add(*_sparse(design, triples))
        wider, penalty = fit, np.inf
        while 1e-12 < (unexplained := np.sum(wider.residuals**2) / noise) < penalty / 4:
            wider, penalty = terms.fit(unexplained), unexplained  # the less noise is left, the less to shrink
        ratio = np.sum(wider.errors[_HELD_OUT] ** 2) / (np.sum(fit.errors[_HELD_OUT] ** 2) + 1e-300)
        if ratio > 0.97:
            break
        # Choosing the triples flatters the other pairs' errors: scale them to what the held-out ones show.
        flattery = ratio * np.sum(fit.errors**2) / (np.sum(wider.errors**2) + 1e-300)
        fit, inflation = replace(wider, sparse=True), max(inflation * flattery, 1.0)
    return replace(fit, errors=fit.errors * np.sqrt(inflation))


class _Terms:
    """A ridge regression of the residuals on terms, beyond what the players alone explain."""

    def __init__(self, design: Design, residuals: Floats) -> None:
        self.design, self.residuals = design, residuals
        self.rows = np.empty((0, len(residuals)))
        self.shifts = np.empty((0, len(design.solver)))
        self.gram, self.smooth = np.empty((0, 0)), 0

    def add(self, values: Floats, shapley: Floats) -> None:
        """Terms with these values on the sample (terms, pairs) and these Shapley values (terms, players)."""
        design = self.design
        rows = (values - shapley.sum(axis=1)[:, None] * design.balance / 2) * design.root
        along = rows @ design.basis
        shifts = shapley - shapley.mean(axis=1, keepdims=True) - along @ design.inverse
        rows -= along @ design.basis.T
        across = self.rows @ rows.T
        self.gram = np.block([[self.gram, across], [across.T, rows @ rows.T]])
        self.rows = np.concatenate([self.rows, rows])
        self.shifts = np.concatenate([self.shifts, shifts])
        self.smooth = self.smooth or len(rows)

    def fit(self, penalty: float) -> Fit:
        gram = self.gram
        ridge = 1e-9 * gram.diagonal() + 1e-14
        ridge[self.smooth :] += (
            penalty * gram.diagonal()[self.smooth :].sum() / max(1, len(gram) - self.smooth)
        )
        inverse = dtrtri(cholesky(gram + np.diag(ridge), lower=True, check_finite=False), lower=True)[0]
        basis = inverse @ self.rows
        along = basis @ self.residuals
        residuals = self.residuals - basis.T @ along
        free = self.design.free
        left_out = free / np.maximum(free - np.einsum("ij,ij->j", basis, basis), 0.05 * free)
        return Fit(self.shifts.T @ (inverse.T @ along), residuals, residuals * left_out[:, None])


def _smooth(design: Design, shapley: Floats, rank: int) -> tuple[Floats, Floats]:
    """Sums of a_i b_j c_k z_i z_j z_k over different i, j, k, along the estimates and along all players."""
    players = len(shapley)
    vectors, sizes, _ = np.linalg.svd(shapley - shapley.mean(axis=0), full_matrices=False)
    leading = vectors[:, :rank][:, sizes[:rank] > 1e-6 * sizes[0]]
    directions = np.vstack([np.full(players, players**-0.5), leading.T])
    i, j, k = np.array(list(combinations_with_replacement(range(len(directions)), 3))).T
    sums, signs = directions @ design.signs.T, design.signs.T
    values = sums[i] * sums[j] * sums[k] + 2 * (directions[i] * directions[j] * directions[k]) @ signs
    shares = np.zeros((len(i), players))
    for one, b, c in ((i, j, k), (j, k, i), (k, i, j)):
        first, second = directions[b], directions[c]
        both = (first * second).sum(axis=1, keepdims=True)
        values -= both * sums[one]
        others = (first.sum(axis=1, keepdims=True) - first) * (second.sum(axis=1, keepdims=True) - second)
        shares += directions[one] * (others - both + first * second)
    return values, 2 / 3 * shares


def _sparse(design: Design, triples: Ints) -> tuple[Floats, Floats]:
    """A product of three signs rises by 2 from the empty coalition to the full one: 2/3 for each member."""
    shapley = np.zeros((len(triples), len(design.solver)))
    np.put_along_axis(shapley, triples, 2 / 3, axis=1)
    first, second, third = (design.by_player[members] for members in triples.T)
    return (first * second * third).astype(np.float64), shapley


def _pair_strength(design: Design, even: Floats) -> Floats:
    """(players, players): how far the even part goes with each pair, beyond its trend over sizes."""
    weights, size = design.root**2, design.balance**2
    even, trend = even - weights @ even, size - weights @ size
    even -= trend * (weights @ (trend * even)) / (weights @ trend**2)
    strength = ((design.centred * (weights * even)) @ design.centred.T) ** 2
    np.fill_diagonal(strength, 0)
    return strength / (strength.max() or 1.0)


class _Search:
    """Scores triples by their correlation with the residuals, times the strength of their three pairs."""

    def __init__(self, design: Design, strength: Floats, direction: Floats) -> None:
        self.design, self.direction, signs = design, direction, design.centred
        strength = strength + strength.mean() / 2 + 1e-9  # a pair that hardly shows may be hidden by noise
        self.players = len(strength)
        first, second = np.divmod(_largest(np.triu(strength, 1), _LEADING_PAIRS), self.players)
        self.first, self.second = first, second
        self.products = signs[first] * signs[second]
        self.prior = (strength[first] + strength[second] + strength[first, second, None]) ** 2
        for own in (first, second):
            self.prior[np.arange(len(own)), own] = 0
        self.taken: set[tuple[int, ...]] = set()

    def best(self, residuals: Floats, count: int) -> Ints:
        """Up to ``count`` new triples, (triples, 3)."""
        signal = self.design.root * (residuals @ self.direction)
        signal[_HELD_OUT] = 0
        scores = ((self.products * signal) @ self.design.centred.T) ** 2 * self.prior
        pair, third = np.divmod(_largest(scores, 3 * (count + len(self.taken))), self.players)
        found = np.sort([self.first[pair], self.second[pair], third], axis=0).T.tolist()
        new = [triple for triple in dict.fromkeys(map(tuple, found)) if triple not in self.taken][:count]
        self.taken.update(new)
        return np.array(new, np.intp)


def _largest(scores: Floats, count: int) -> Ints:
    """Flat positions of the ``count`` largest positive scores, in order. Rounding does not break a tie."""
    flat = (scores / (scores.max() or 1.0)).astype(np.float32).ravel()
    least = np.partition(flat, max(0, flat.size - count))[max(0, flat.size - count)]
    leading = np.flatnonzero((flat >= least) & (flat > 0))
    return leading[np.argsort(-flat[leading], kind="stable")][:count]
