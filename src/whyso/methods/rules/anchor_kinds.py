"""From a table's rows, or other inputs' parts, to searches and back to anchors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints, slices
from whyso.core.errors import InputError
from whyso.core.progress import advance, progress
from whyso.core.results import Anchor, Condition, View
from whyso.core.seeds import generator, sample_rows
from whyso.core.settings import settings
from whyso.core.table import Table
from whyso.core.words import number
from whyso.engine.parts.base import Parts
from whyso.methods.lockstep import together
from whyso.methods.rules.anchor_search import Found, Search, sample_size
from whyso.methods.rules.decisions import Decisions, Oracle
from whyso.methods.rules.neighbours import Background, Neighbours, PartNeighbours, RowNeighbours
from whyso.methods.rules.trials import Ask
from whyso.methods.rules.vocabulary import Vocabulary

_BACKGROUND_ROWS, _JUDGED_ROWS, _REMEMBERED = 50_000, 5000, 2**19


@dataclass(frozen=True, eq=False)
class _Goals:
    """What the model says about each input, and how far from that still counts as the same."""

    decisions: Decisions
    said: Floats
    tolerance: float

    @classmethod
    def of(cls, decisions: Decisions, answers: Floats, tolerance: Any) -> "_Goals":
        if decisions.guessed:  # an input or a draw may get a label that was not seen
            decisions, tolerance = replace(decisions, classes=None, edges=None), tolerance or 0
        if tolerance is not None and decisions.classes:
            raise InputError("tolerance is for a predicted number. For a class's probability, add output=.")
        if not decisions.classes and not (isinstance(tolerance, Real) and 0 <= float(tolerance) < np.inf):
            raise InputError(
                f"The model predicts a number. Give tolerance, how far it may move (got {tolerance!r}), or a "
                "threshold, such as 0.5 for a probability."
            )
        return cls(decisions, decisions(answers), float(tolerance or 0))

    def missed(self, i: int, said: Floats) -> Bools:
        return abs(said - self.said[i]) > self.tolerance + 1e-12 * abs(self.said[i])

    def anchor(self, i: int, found: Found, **fields: Any) -> Anchor:
        said, classes = self.said[i].item(), self.decisions.classes
        said = int(said) if self.decisions.guessed and said.is_integer() else said
        return Anchor(
            output=classes[said] if classes else said,
            band=None if not self.tolerance else (said - self.tolerance, said + self.tolerance),
            precision=float(1 - found.missed.mean()),
            certified=found.certified,
            draws=len(found.missed),
            evaluations=found.evaluations,
            **fields,
        )


@dataclass(frozen=True, eq=False)
class Job:
    """The options of `anchors`: ``limit`` is 1 - precision, and ``risk`` is 1 - confidence."""

    limit: float
    risk: float
    budget: int
    max_conditions: float
    seed: int
    output: Any
    threshold: Any

    def search(self, count: int, near: Callable[[int], Neighbours], ask: Ask, width: int) -> list[Found]:
        found: dict[int, Found] = {}
        held = 16 * width * sample_size(self.limit, self.budget)
        with progress("Anchors", count * self.budget):
            for some in slices(count, min(128, 4 * settings().cells / held)):
                searches = {
                    i: Search(near(i), self.limit, self.risk, self.budget, self.max_conditions).run()
                    for i in range(some.start, some.stop)
                }
                for i, one in together(searches, ask):
                    found[i] = one
                    advance(self.budget - one.evaluations)
        return [found[i] for i in range(count)]


class _Memory:
    """The model's recent decisions, by a 64-bit hash of the draws."""

    def __init__(self, oracle: Oracle, decisions: Decisions) -> None:
        self.backend, self.decisions = oracle.engine.backend, decisions
        self.keys, self.said = np.zeros(1, np.uint64), np.zeros(1)
        self.salt = generator(0, "hash").integers(2**64, size=len(oracle.table.columns), dtype=np.uint64)

    def ask(self, donors: Ints) -> Any:
        hashes = (donors.astype(np.uint64) + np.uint64(1)) @ self.salt
        keys, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        at = np.searchsorted(self.keys, keys)
        said, new = self.said.take(at, mode="clip"), self.keys.take(at, mode="clip") != keys
        said[new] = self.decisions(self.backend.gather(donors[first[new]]))
        advance(len(donors) - new.sum())
        if len(self.keys) < _REMEMBERED:
            self.keys = np.insert(self.keys, at[new], keys[new])
            self.said = np.insert(self.said, at[new], said[new])
        return said[inverse]


def of_rows(
    job: Job, model: Any, X: Any, background: Any, tolerance: Any
) -> tuple[list[Anchor], dict[str, Any]]:
    table, rows, others = Table.with_background(X, background)
    if len(others) < 2:
        raise InputError("background has one row, and anchors draw from many. Pass the training rows.")
    used = others[sample_rows(len(others), _BACKGROUND_ROWS, job.seed)]
    usual = len(rows) + np.arange(len(used))
    judged = usual[sample_rows(len(usual), _JUDGED_ROWS, job.seed)]
    oracle = Oracle(model, table.take(np.concatenate([rows, used])), judged, job.output, job.threshold)
    notes = [f"{len(used):,} of the background's {len(others):,} rows were used."] * (len(used) < len(others))
    if tolerance is None and not oracle.decisions.classes:
        tolerance = float(f"{oracle.said.std() / 2:.2g}")
        notes.append(
            f"Answers within {number(tolerance)} count as the same. tolerance or threshold changes that."
        )
    goals = _Goals.of(oracle.decisions, oracle.engine.backend.predict(rows), tolerance)
    words = Vocabulary(oracle.engine, usual, range(len(table.columns)), others=True)
    shared, memory = Background(words, usual, judged, job.seed), _Memory(oracle, goals.decisions)
    usually = goals.decisions(oracle.answers)

    def near(i: int) -> Neighbours:
        return RowNeighbours(shared, i, goals.missed(i, usually))

    def ask(inputs: list[int], draws: list[Ints]) -> list[Bools]:
        said = np.split(memory.ask(np.concatenate(draws)), np.cumsum(list(map(len, draws)))[:-1])
        return list(map(goals.missed, inputs, said))

    def anchor(i: int, found: Found) -> Anchor:
        census = near(i).census(found.rule)
        return goals.anchor(
            i,
            found,
            conditions=words.conditions(found.rule, i),
            coverage=float(np.mean(words.met(found.rule, words.codes[len(rows) :]) == len(found.rule))),
            observed=float(1 - census.misses / census.rows) if census.rows else np.nan,
        )

    rules = [anchor(i, one) for i, one in enumerate(job.search(len(rows), near, ask, len(table.columns)))]
    return rules, oracle.evidence(*notes) | {"draws": "fresh draws from the background"}


def of_parts(job: Job, parts: Parts, tolerance: Any) -> tuple[list[Anchor], dict[str, Any]]:
    views = parts.views or []
    decisions = Decisions.of(parts.model, np.vstack([parts.whole, parts.masked]), job.output, job.threshold)
    goals = _Goals.of(decisions, parts.whole, tolerance)
    # An input in which nothing can be hidden still has its first part to search.
    playing = [np.flatnonzero(row) if row.any() else np.zeros(1, np.intp) for row in parts.playing]
    known: dict[int, dict[tuple[int, bytes], bool]] = {}  # a short text has few different draws
    turns = {i: generator(job.seed, "stand-ins") for i in range(len(views))}

    def missed(i: int, draws: Ints) -> Bools:
        kept = np.ones((len(draws), parts.playing.shape[1]), bool)
        kept[:, playing[i]] = draws
        fills, seen = turns[i].choice(parts.fills[i], len(draws)), known.setdefault(i, {})
        keys = list(zip(fills.tolist(), map(bytes, np.packbits(kept, axis=1)), strict=True))
        if new := {key: k for k, key in enumerate(keys) if key not in seen}:
            at = list(new.values())
            said = goals.decisions(parts.ask(np.full(len(at), i), fills[at], kept[at]))
            seen.update(zip(new, goals.missed(i, said).tolist(), strict=True))
        advance(len(keys) - len(new))
        return np.array([seen[key] for key in keys], bool)

    def ask(inputs: list[int], draws: list[Ints]) -> list[Bools]:
        for ended in known.keys() - set(inputs):
            del known[ended]
        return list(map(missed, inputs, draws))

    def anchor(i: int, found: Found) -> Anchor:
        view, names = views[i], parts.names(i)
        conditions = tuple(
            Condition(feature=names[j], relation="has", position=j, value=_letter(view, j))
            for j in sorted(int(playing[i][one // 2]) for one in found.rule)
        )
        return goals.anchor(i, found, conditions=conditions, coverage=0.5 ** len(conditions), view=view)

    found = job.search(
        len(views), lambda i: PartNeighbours(len(playing[i]), job.seed), ask, parts.playing.shape[1]
    )
    fields = parts.model.evidence(parts.backend, parts.notes) | {
        "unit": decisions.unit,
        "features": [],
        "draws": f"fresh draws in which half of the other parts take {parts.fill}",
    }
    return [anchor(i, one) for i, one in enumerate(found)], fields


def _letter(view: View, position: int) -> str | None:
    return view.text[position] if view.kind == "sequence" else None
