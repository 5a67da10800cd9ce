"""Running every method, and again on nudged inputs and on a randomised network."""

from typing import Any

import numpy as np

from whyso.core.arrays import Floats
from whyso.core.errors import WhysoError
from whyso.core.progress import progress
from whyso.core.words import series
from whyso.quality.checks import likeness, randomised
from whyso.quality.entrants import Entrant
from whyso.quality.runs import Run, run
from whyso.quality.subjects import Subject


class Trial:
    """A method's time is that of its quickest run."""

    def __init__(self, subject: Subject, options: dict[str, Any], notes: list[str]) -> None:
        self.subject, self.options, self.notes = subject, options, notes

    def first(self, entrants: list[Entrant], optional: bool) -> dict[Entrant, Run]:
        """If they are ``optional``, those that refuse the model are left out, as long as one remains."""
        subject, runs, refusals = self.subject, {}, dict[str, list[str]]()
        for entrant in entrants:
            try:
                runs[entrant] = run(entrant, subject, subject.model, subject.calls, self.options)
            except WhysoError as error:
                if not optional or (not runs and entrant is entrants[-1]):
                    raise
                refusals.setdefault(str(error), []).append(entrant.name)
        self.notes += [f"Left out {series(names)}: {reason}" for reason, names in refusals.items()]
        return runs

    def stability(self, runs: dict[Entrant, Run]) -> Floats:
        with progress("Nudging", len(self.subject)):
            calls = self.subject.nudged(self.options["seed"])
        options = self.options | {"seed": self.options["seed"] + 1}
        if calls is None:
            self.notes.append(
                "No column can be changed a little, so stability is only that under another seed."
            )
        idle = [
            entrant
            for entrant, one in runs.items()
            if calls is None and callable(entrant.source)
            if one.exact or "seed" not in entrant.arguments(self.subject, options)
        ]
        return self._again("stability", runs, idle, self.subject.model, calls, options)

    def randomisation(self, runs: dict[Entrant, Run]) -> Floats:
        try:
            model = randomised(self.subject.model, self.options["seed"])
        except WhysoError as error:
            self.notes.append(f"Randomisation is missing: {error}")
            return np.full((len(runs), len(self.subject)), np.nan)
        return self._again("randomisation", runs, [], model, None, self.options)

    def _again(
        self, check: str, runs: dict[Entrant, Run], idle: list[Entrant], model: Any, calls: Any, options: Any
    ) -> Floats:
        found = np.full((len(runs), len(self.subject)), np.nan)
        for k, (entrant, first) in enumerate(runs.items()):
            if not callable(entrant.source):
                continue
            try:
                second = run(entrant, self.subject, model, calls or self.subject.calls, options)
            except WhysoError as error:
                self.notes.append(f"The {check} of {entrant.name} is missing: {error}")
                continue
            if entrant not in idle:  # an idle one runs only to be timed without a first call's cost
                found[k] = likeness(first.values, second.values, ranked=check == "randomisation")
            first.seconds = min(first.seconds, second.seconds)
        return found
