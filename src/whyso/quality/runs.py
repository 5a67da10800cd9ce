"""One method's values for all inputs, summed to their parts."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyso.core.arrays import Floats
from whyso.core.errors import InputError
from whyso.core.progress import advance, progress
from whyso.core.results import Attribution
from whyso.core.settings import configure
from whyso.quality.entrants import KNOWN, Claims, Entrant
from whyso.quality.subjects import Call, Subject

_BY_TITLE = {claims.title: claims for claims in KNOWN.values()}


@dataclass(eq=False)
class Run:
    values: Floats
    """(inputs, most parts), with NaN for a part that cannot be hidden."""
    conservation: Floats
    """(inputs,)"""
    seconds: float = 0.0
    claims: Claims = Claims()  # noqa: RUF009
    algorithm: str = "as given"
    exact: bool = False


def run(entrant: Entrant, subject: Subject, model: Any, calls: list[Call], options: dict[str, Any]) -> Run:
    found = Run(np.full(subject.parts.playing.shape, np.nan), np.full(len(subject), np.nan))
    if not callable(entrant.source):
        found.seconds = np.nan
        _read(found, entrant.name, entrant.source, subject, Call(np.arange(len(subject)), None, {}))
        return found
    for call in calls:
        arguments = entrant.arguments(subject, call.options | options)
        with configure(progress=False), progress(entrant.name, 1):
            start = time.perf_counter()
            answer = entrant.source(model, call.X, **arguments)
            found.seconds += time.perf_counter() - start
        _read(found, entrant.name, answer, subject, call)
        advance(len(call.rows))
    return found


def _read(found: Run, name: str, answer: Any, subject: Subject, call: Call) -> None:
    """Enter a method's ``answer`` to one call in ``found``."""
    if hasattr(answer, "columns"):
        answer = answer.to_numpy()[:, subject.in_order(list(answer.columns))]
    if not hasattr(answer, "__len__") or len(answer) != len(call.rows):
        got = f"{len(answer):,} rows" if hasattr(answer, "__len__") else type(answer).__name__
        raise InputError(
            f"{name} must give an attribution, or values, for {len(call.rows):,} inputs, not {got}."
        )
    if isinstance(answer, Attribution):
        found.claims = _BY_TITLE.get(answer.method, Claims())
        found.algorithm, found.exact = answer.algorithm, answer.exact
        picked = [_position(name, answer, k, subject.labels[i]) for k, i in enumerate(call.rows)]
        if found.claims.sums:
            found.conservation[call.rows] = _conserved(answer)[np.arange(len(picked)), picked]
        values = answer.batched().values
        if subject.kind == "table":
            values = values[:, subject.in_order(answer.features)]
        answer = [values[k, ..., position] for k, position in enumerate(picked)]
    for k, (i, one) in enumerate(zip(call.rows, answer, strict=True)):
        own = np.asarray(one.numpy(force=True) if hasattr(one, "detach") else one, np.float64)
        lost = -1 if call.without is None else call.without[k]
        own = own if lost < 0 else np.insert(own, lost, 0)
        summed = subject.summed(i, own if found.claims.effects else np.abs(own))
        if call.without is not None and (summed is None or lost < 0):
            continue  # the shorter text falls into other words, or there is none
        if summed is None or not np.isfinite(summed).all():
            raise InputError(
                f"{name} must give a finite value for each cell of input {i}, or for each of its "
                f"{len(subject.parts.names(i)):,} parts. It gave shape {own.shape}."
            )
        playing = subject.parts.playing[i, : len(summed)] & (np.arange(len(summed)) != lost)
        found.values[i, : len(summed)] = np.where(playing, summed, np.nan)


def _position(name: str, answer: Attribution, k: int, label: Any) -> int:
    outputs = [answer.predicted[k]] if answer.predicted else answer.outputs
    if label not in outputs:
        raise InputError(f"{name} explains {outputs[0]!r}, but the methods are compared on {label!r}.")
    return outputs.index(label)


def _conserved(answer: Attribution) -> Floats:
    """(inputs, outputs): 1 less the share by which the values miss their sum, and at least 0."""
    sums = answer.conservation
    total, miss = np.abs(sums["total"].to_numpy()), np.abs((sums["total"] - sums["input"]).to_numpy())
    rounding = 1e-6 * np.abs(answer.prediction).ravel() + 1e-300
    return (1 - miss / np.maximum(total, rounding)).clip(0).reshape(len(answer), -1)
