"""Exact Shapley values of a forest: the work cut into pieces that fit in memory and spread over the cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from whyso.core.arrays import Floats, Ints, slices
from whyso.core.progress import advance
from whyso.core.settings import settings
from whyso.core.work import checkpoint, run
from whyso.engine.backend import Solver
from whyso.engine.trees import cover, patterns, routing
from whyso.engine.trees.forest import Forest
from whyso.engine.trees.paths import IS_LEAF, SLOTS, paths
from whyso.engine.trees.routing import Bytes, Codes

_GROUP_STEPS = 2**13  # about as many steps form one task
_COVER_LANES, _PATTERN_LANES = 512, 2048
_THREAD_STEPS = 2**18  # fewer steps times rows than this are done before a thread has started
_NO_PAIRS = np.zeros((0, 0), np.int32)
_Adder = Callable[[Codes, Floats], None]


@dataclass(frozen=True, eq=False)
class _Piece:
    """Some walks and, with a background, some of its rows."""

    walks: Ints
    nodes: slice
    background: slice
    patterns: int = 0
    """At most, over all leaves."""
    words: int = 0
    leaves: int = 0

    @property
    def steps(self) -> slice:
        return slice(self.walks[0, 0], self.walks[-1, 1])


class TreeSolver(Solver):
    def __init__(
        self,
        forest: Forest,
        background: Codes | None,
        weights: Floats | None,
        owners: Ints,
        count: int,
        base: Floats,
    ) -> None:
        self.forest, self.background, self.count, self.base = forest, background, count, base
        if background is not None:
            self.weights = np.full(len(background), 1 / len(background)) if weights is None else weights
        self.paths = paths(forest, owners)
        self.slots = int(self.paths.walks[:, 3].max(initial=1))
        self.algorithm = (
            "exact, by the trees' cover" if background is None else "exact, from the trees' paths"
        )
        self._rules = cover.quadrature((self.slots + 1) // 2)
        self._kept: list[patterns.Census] | None = None

    @property
    def pairs(self) -> Ints:
        return self.paths.pairs[0]

    def work(self, rows: int) -> float:
        return rows * sum(piece.steps.stop - piece.steps.start for piece in self._pieces)

    def solve(self, encoded: Codes, rows: Ints, paired: bool) -> tuple[Floats, Floats]:
        players, outputs = self.paths.players, len(self.base)
        pair_at, pairs = (self.paths.pairs[1], len(self.pairs)) if paired else (_NO_PAIRS, 0)
        values, by_pair = np.zeros((len(rows), self.count, outputs)), np.zeros((len(rows), pairs, outputs))
        shape = self.forest.outputs, len(players) + pairs
        mirrored = outputs > self.forest.outputs  # the first class loses what the others gain
        blocks = slices(len(rows), self._lanes(shape[0] * shape[1], paired))
        threaded = self.work(len(rows)) > _THREAD_STEPS
        for wave in self._waves(pair_at):

            def block(some: slice, wave: list[_Adder] = wave) -> None:
                columns = np.ascontiguousarray(encoded[rows[some]].T)

                def share(part: slice) -> Floats:
                    out = np.zeros((*shape, columns.shape[1]))
                    for add in wave[part]:
                        checkpoint()
                        add(columns, out)
                    return out

                shares = slices(
                    len(wave), len(wave) / (settings().threads if threaded and len(blocks) == 1 else 1) + 1
                )
                found = reduce(np.add, run(share, shares)).T
                if mirrored:
                    found = np.concatenate([0.0 - found.sum(axis=2, keepdims=True), found], axis=2)
                values[some, players] += found[:, : len(players)]
                by_pair[some] += found[:, len(players) :]

            run(block, blocks)
        return values, by_pair

    def _lanes(self, terms: int, paired: bool) -> float:
        """Rows side by side: as many as suit the cache, fit in memory, and are done within a second."""
        largest = max((piece.nodes.stop - piece.nodes.start for piece in self._pieces), default=1)
        cells = terms + largest / 8 + self.slots**2 * paired + self.paths.depth * self.slots
        if self.background is None:
            return min(_COVER_LANES, settings().cells / cells)
        busiest = max((piece.patterns for piece in self._pieces), default=1)
        return min(
            _PATTERN_LANES, settings().cells / cells, max(32, 2**29 / busiest / (self.slots if paired else 1))
        )

    @cached_property
    def _pieces(self) -> list[_Piece]:
        walks, starts = self.paths.walks, self.forest.starts
        cuts = np.flatnonzero(np.diff(walks[:, 0] // _GROUP_STEPS, prepend=-1)).tolist()
        pieces = []
        for first, end in pairwise([*cuts, len(walks)]):
            group = _Piece(
                walks[first:end], slice(starts[walks[first, 4]], starts[walks[end - 1, 4] + 1]), slice(0)
            )
            if self.background is None:
                pieces.append(group)
                continue
            steps = self.paths.steps[group.steps]
            slots = steps[steps[:, IS_LEAF] > 0, SLOTS].astype(np.intp)
            for some in slices(len(self.background), 2**25 / (group.nodes.stop - group.nodes.start)):
                most = np.minimum(2 ** np.minimum(slots, 40), some.stop - some.start)
                words = int(((most + 63) // 64 * slots).sum())
                pieces.append(_Piece(group.walks, group.nodes, some, int(most.sum()), words, len(slots)))
        return pieces

    def _waves(self, pair_at: Codes) -> Iterator[list[_Adder]]:
        """The pieces, as many at a time as have room for their background's patterns."""
        pieces = self._pieces
        if self.background is None:
            yield from [[self._adder(piece, None, pair_at) for piece in pieces]] if pieces else []
            return
        room = 2 * settings().cells * settings().threads
        waves = np.cumsum([piece.patterns + piece.words for piece in pieces]) // room * (not self._kept)
        for wave in np.unique(waves):
            ours = [piece for piece, its in zip(pieces, waves, strict=True) if its == wave]
            counted = self._kept or run(self._census, ours)
            self._kept = counted if len(ours) == len(pieces) else None
            yield [self._adder(piece, census, pair_at) for piece, census in zip(ours, counted, strict=True)]

    def _routes(self, piece: _Piece, columns: Codes) -> Bytes:
        nodes = self.forest.nodes[piece.nodes]
        goes = np.empty((len(nodes), columns.shape[1]), np.uint8)
        routing.routes(nodes, self.forest.words, self.forest.narrow, columns, goes)
        return goes

    def _census(self, piece: _Piece) -> patterns.Census:
        assert self.background is not None
        goes = self._routes(piece, np.ascontiguousarray(self.background[piece.background].T))
        counts, bits = np.zeros(piece.leaves, np.intp), np.zeros(piece.words, np.uint64)
        weights, sizes = np.zeros(piece.patterns), np.zeros(piece.patterns, np.uint16)
        steps, census = self.paths.steps[piece.steps], (counts, bits, weights, sizes)
        words, used = patterns.take_census(
            steps,
            self.paths.depth,
            self.slots,
            goes,
            piece.nodes.start,
            self.weights[piece.background],
            census,
        )
        return counts, bits[:words].copy(), weights[:used].copy(), sizes[:used].copy()

    def _adder(self, piece: _Piece, census: patterns.Census | None, pair_at: Codes) -> _Adder:
        steps, share, value, depth = self.paths.steps, self.paths.share, self.paths.value, self.paths.depth

        def add(columns: Codes, out: Floats) -> None:
            rows = self._routes(piece, columns), piece.nodes.start
            if census is not None:
                integrals = patterns.integrals(self.slots)
                patterns.add_values(steps, value, piece.walks, depth, integrals, census, *rows, pair_at, out)
            elif columns.shape[1] > 1 or len(pair_at):
                cover.add_values(steps, share, value, piece.walks, depth, self._rules, *rows, pair_at, out)
            else:
                cover.add_one_row(steps, share, value, piece.walks, depth, self._rules, *rows, out)
            advance(columns.shape[1] * (piece.steps.stop - piece.steps.start))

        return add
