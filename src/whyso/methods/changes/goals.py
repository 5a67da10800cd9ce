"""What a counterfactual must reach: another class, a given one, or a range of the model's number."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.errors import InputError
from whyso.core.results.conditions import exactly
from whyso.core.table import Table
from whyso.engine import boosters
from whyso.engine.backend import Backend
from whyso.engine.choice import bind, itself, prepare
from whyso.engine.model import LABEL, adapt
from whyso.methods.rules.decisions import Decisions, scale_for


class Verdicts(NamedTuple):
    gain: Floats
    """From 0 at the row to 1 at the goal's edge."""
    passed: Bools
    valid: Bools
    """Passed, and not beyond a range."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the model itself says about some rows."""

    numbers: Floats
    """(rows, outputs), on the scale that people read."""
    said: Floats
    """The position of each row's class, or its number."""

    def __getitem__(self, rows: Any) -> "Outcome":
        return Outcome(self.numbers[rows], self.said[rows])


class Goal:
    """The search sees (n, outputs + 1): scores that show the way, and then the class or the number."""

    def __init__(self, model: Any, table: Table, usual: Ints, output: Any, wanted: Any) -> None:
        self.range = None if wanted is None else _range(wanted)
        natural = scale_for(model, None, 0.5)
        self.engine = bind(*prepare(model, table, None if wanted is None else natural))
        self.model = self.engine.model if wanted is not None else adapt(model, natural)
        answers = self.engine.backend.predict(usual)
        # A classifier's own decision need not be its likeliest class, unless whyso has read the model.
        self.read = not self.engine.backend.name.endswith(("opaque", "in-context"))
        known = self.read and self.engine.model.scale == self.model.scale
        self.labelled = wanted is None and not known and scale_for(model, None, None) == LABEL
        self.column, self.outputs = 0, self.engine.outputs
        self.target: int | None = None
        if wanted is None:
            self._choose_class(answers, output)
        else:
            chosen = self.engine.chosen(output)[0]
            if len(chosen) > 1 and not (output is None and self.model.classes and len(chosen) == 2):
                raise InputError(
                    f"wanted is for one output, and there are {len(chosen)}. Name it with output=."
                )
            self.column = int(chosen[-1])
        shares = answers.min() >= 0 and answers.max() <= 1 and answers.any()
        self.floor = max(1e-9, answers[answers > 0].min() / 2) if shares else None
        self.scored = wanted is None and answers.shape[1] > 1
        self.usual = self._joined(answers)

    def _choose_class(self, answers: Floats, output: Any) -> None:
        model = self.engine.model
        estimator = hasattr(model.source, "fit") or boosters.is_raw(model.source)
        if (estimator and not model.classes) or not Decisions.of(model, answers, None, None).classes:
            raise InputError(
                "The model predicts a number. Give wanted, the range to reach, such as (0.5, None) for at "
                "least 0.5."
            )
        if np.ndim(output):
            raise InputError(f"output is the one class to reach, got {output!r}.")
        if output is not None and answers.shape[1] > 1:
            self.target = int(self.engine.chosen(output)[0][0])
        elif output is not None:
            if not isinstance(output, Real | np.bool_):
                raise InputError(f"The model's labels are whole numbers, and output is {output!r}.")
            self.target = int(float(output))

    def _plain(self, scale: str) -> Backend:
        if scale == self.engine.model.scale:
            return self.engine.truth
        outputs = 1 if scale == LABEL else self.engine.backend.outputs
        return itself(adapt(self.model.source, scale), self.engine.table, outputs)

    @cached_property
    def _labels(self) -> Backend:
        return self._plain(LABEL)

    @cached_property
    def _numbers(self) -> Backend:
        return self._plain(self.model.scale)

    def _joined(self, answers: Floats, donors: Ints | None = None) -> Floats:
        if self.labelled and donors is not None:
            return np.hstack([answers, self._labels.gather(donors)])
        return np.column_stack([answers, answers.argmax(axis=1) if self.scored else answers[:, self.column]])

    def ask(self, donors: Ints, careful: bool) -> Floats:
        """From the model itself, if ``careful``."""
        answers = (self.engine.truth if careful else self.engine.backend).gather(donors)
        return self._joined(answers, donors if careful or not self.read else None)

    def outcome(self, donors: Ints) -> Outcome:
        joined = self._joined(self._numbers.gather(donors), donors)
        return Outcome(joined[:, :-1], joined[:, -1])

    def reached(self, said: Floats, own: Any) -> Bools:
        if self.range is not None:
            return (said >= self.range[0]) & (said <= self.range[1])
        return said != own if self.target is None else said == self.target

    def judge(self, own: Floats, answers: Floats) -> Verdicts:
        """For the row whose answer is ``own``."""
        answers = np.vstack([own, answers])
        said = answers[:, -1]
        passed = valid = self.reached(said, own[-1])
        if self.range is not None:
            low, high = self.range
            margins = said - low if own[-1] < low else high - said
            passed = margins >= 0
        elif self.scored:
            scores = answers[:, :-1] if self.floor is None else np.log(answers[:, :-1].clip(0) + self.floor)
            k, sign = (int(own[-1]), -1) if self.target is None else (self.target, 1)
            margins = sign * (scores[:, k] - np.delete(scores, k, axis=1).max(axis=1))
        else:
            margins = np.where(valid, 0.0, -1.0)
        # Rounded, so that back ends which differ in the last digits make the same choices.
        gain = np.round((margins[1:] - margins[0]) / max(abs(margins[0]), 1e-6 * self.scored, 1e-300), 7)
        return Verdicts(gain, passed[1:], valid[1:])

    def label(self, said: float) -> Any:
        """The class that is said, or the output whose number is."""
        return self.outputs[self.position(said)] if self.scored or self.range else int(said)

    def position(self, said: float) -> int:
        return int(said) if self.scored else self.column

    def __str__(self) -> str:
        if self.range is None:
            return "another class" if self.target is None else f"the class {self.label(self.target)}"
        low, high = self.range
        unit = self.model.unit + f" of {self.outputs[self.column]}" * (len(self.outputs) > 1)
        if np.isfinite(low) and np.isfinite(high):
            return f"a {unit} from {exactly(low)} to {exactly(high)}"
        return f"a {unit} of at " + (f"least {exactly(low)}" if np.isfinite(low) else f"most {exactly(high)}")


def _range(wanted: Any) -> tuple[float, float]:
    if (
        isinstance(wanted, tuple | list)
        and len(wanted) == 2
        and all(isinstance(end, Real | None) for end in wanted)
    ):
        low, high = (
            float(side if end is None else end) for end, side in zip(wanted, (-np.inf, np.inf), strict=True)
        )
        if low <= high and np.isfinite([low, high]).any():
            return low, high
    raise InputError(
        f"wanted must be a range (lowest, highest), with None for one open end, got {wanted!r}. "
        "For a class, use output=."
    )
