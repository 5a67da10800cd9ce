"""From an estimator's settings and standardised rows to a trained stack."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Bools, Floats
from whyso.core.errors import InputError, unknown, whole
from whyso.diverse import count
from whyso.diverse.columns import Columns
from whyso.diverse.penalty import Directions, Features
from whyso.diverse.pilot import DECAYS, LEAST_ROWS, Pilot, divide, pilot
from whyso.diverse.stack import Stack
from whyso.diverse.training import Plan, Rows, descend, train

APART = ("auto", "directions", "features")
_MOST_DIRECTIONS, _MOST_MEMBERS = 10, 8


@dataclass(frozen=True, eq=False)
class Fitted:
    stack: Stack
    """In double precision."""
    apart: str
    decay: float
    relevant: Bools
    search: pd.DataFrame | None


def _amount(name: str, value: Any, zero: bool = True) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not 0 <= float(value) < np.inf
        or not (zero or value)
    ):
        raise InputError(f"{name} must be a number {'of at least' if zero else 'above'} 0, got {value!r}.")
    return float(value)


def _plan(settings: Any, rows: int) -> Plan:
    if settings.apart not in APART:
        raise unknown("way to keep members apart", settings.apart, APART)
    hidden = tuple(
        whole("Each of hidden_layer_sizes", n, 1) for n in np.ravel(settings.hidden_layer_sizes).tolist()
    )
    if not hidden:
        raise InputError("hidden_layer_sizes must name at least one layer.")
    steps = int(np.clip(45 * rows**0.5, 200, 5000)) if settings.steps is None else settings.steps
    return Plan(
        hidden,
        whole("steps", steps, 1),
        min(whole("batch_size", settings.batch_size, 1), 2 * rows),
        _amount("learning_rate", settings.learning_rate, zero=False),
        decay=None if settings.weight_decay is None else _amount("weight_decay", settings.weight_decay),
        penalty=None if settings.penalty is None else _amount("penalty", settings.penalty),
    )


def _starts(asked: Any, cramped: bool) -> tuple[bool, ...]:
    """Whether each start is soft. Most are if the members have few directions to share, and else few are."""
    starts = (4 if cramped else 1) if asked is None else whole("n_starts", asked, 1)
    return tuple(cramped != (i % 5 == 4) for i in range(starts))


def standard_tangents(tangents: Any, rows: int, columns: Columns) -> Floats:
    """The user's directions among the standardised columns."""
    if columns.encoder is not None:
        raise InputError("tangents need a table of plain numbers, with no text and no missing value.")
    given, width = np.asarray(tangents, np.float64), len(columns.scale)
    if (
        given.ndim < 2
        or given.shape[:-2] not in ((), (rows,))
        or given.shape[-1] != width
        or given.shape[-2] < 2
    ):
        raise InputError(
            f"tangents must be ({rows}, directions, {width}) or (directions, {width}), with two or more "
            f"directions, got {given.shape}."
        )
    if not np.isfinite(given).all() or not given.any():
        raise InputError("tangents must be finite, and not all zero.")
    standard = given / columns.scale
    return standard / np.abs(standard).max()


def fit(settings: Any, rows: Rows, columns: Columns, tangents: Any, rng: np.random.Generator) -> Fitted:
    """``settings`` is the estimator."""
    plan, searching = _plan(settings, len(rows)), settings.n_members == "auto"
    members = 1 if searching else whole("n_members, unless it is 'auto',", settings.n_members, 1)
    if settings.max_members is not None and not searching:
        raise InputError("max_members is for n_members='auto'.")
    most = _MOST_MEMBERS if settings.max_members is None else whole("max_members", settings.max_members, 2)
    if searching and plan.penalty == 0:
        raise InputError("n_members='auto' needs a penalty above 0: without one, members find the same rule.")
    if tangents is not None:
        if settings.apart == "features":
            raise InputError("tangents are directions, so they do not go with apart='features'.")
        tangents = standard_tangents(tangents, len(rows), columns).astype(np.float32)

    parts = divide(rows, rng) if len(rows) >= LEAST_ROWS else None
    if parts:
        found = pilot(plan, rows, parts, columns, tangents is None, rng)
    else:
        decay = DECAYS[1] / len(rows) if plan.decay is None else plan.decay
        found = Pilot(replace(plan, decay=decay, used=columns.varied), columns.varied, 0.0)
    apart = settings.apart
    if apart == "auto":
        # Among categories a direction means nothing, and among many columns any two are nearly orthogonal.
        cheap = columns.discrete[found.relevant].any() or found.relevant.sum() > _MOST_DIRECTIONS
        apart = "features" if cheap and tangents is None else "directions"
    if tangents is None and (found.relevant != found.plan.used).any():
        tangents = np.eye(len(found.relevant), dtype=np.float32)[found.relevant]
    overlap: Directions | Features = Directions(tangents)
    room = int(found.relevant.sum()) if tangents is None else tangents.shape[-2]
    if apart == "features":
        overlap, room = Features(columns.owners), len(set(columns.owners[found.relevant]))
    plan = replace(
        found.plan,
        overlap=overlap,
        starts=_starts(settings.n_starts, apart == "directions" and 1 < room <= 3),
    )

    if room < 2:  # there is no other way to go
        plan = replace(plan, penalty=0.0)

    ordinary = plan
    if settings.weight_decay is None:  # the decay that suits a shortcut would flatten a subtler rule
        plan = replace(plan, decay=min(plan.decay, DECAYS[-2] / len(rows)))

    stack, search = None, None
    if searching:
        stack, search = count.search(
            replace(found, plan=plan), parts or (rows, rows), columns.owners, min(most, room), rng
        )
    if stack is None:
        plan = plan if plan.weight(members) else ordinary
        stack = train(plan, rows, members, rng)
    else:  # the checked members go on gently with all rows; a fresh start could end elsewhere
        descend(replace(plan, steps=plan.steps // 4 + 1, rate=plan.rate / 10), rows, stack, rng)
    exact = Stack(stack.members, stack.sizes, np.float64)
    exact.values[:] = stack.values
    return Fitted(exact, apart, plan.decay, found.relevant, search)
