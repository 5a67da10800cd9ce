"""How many different rules fit the data."""

from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Ints
from whyso.diverse.pilot import Pilot
from whyso.diverse.shuffling import correlations, scrambled
from whyso.diverse.stack import Stack
from whyso.diverse.training import Rows, answers, scores_of, train

KEPT = 0.8
"""The least share of an ordinary network's fit that each member must keep."""
PARTING = 0.15
"""The least `parting` of members that count as different."""
LEAST_FIT = 0.05
"""Below this there is no rule to speak of."""


def parting(stack: Stack, rows: Rows, owners: Ints, rng: np.random.Generator) -> float:
    """How much less alike the members are on scrambled rows than on real ones.

    Each side is the least eigenvalue of the answers' correlations: for two members 1 less their correlation,
    and for more it is small if any member is a blend of the others. A low penalty would be no evidence, since
    a member can earn it with ripples that change none of its answers.
    """
    real, elsewhere = (
        np.linalg.eigvalsh(correlations(answers(scores_of(stack, X), rows.classifies)))[0]
        for X in (rows.X, scrambled(rows.X, owners, 4000, rng))
    )
    return float(elsewhere - real)


def search(
    pilot: Pilot, parts: tuple[Rows, Rows], owners: Ints, most: int, rng: np.random.Generator
) -> tuple[Stack | None, pd.DataFrame]:
    """The largest ensemble whose members all fit and differ, if any; and the evidence on each size."""
    fitting, checking = parts
    found, trials = None, list[tuple[Any, ...]]()
    for members in range(2, most + 1 if pilot.fit > LEAST_FIT else 0):
        stack = train(pilot.plan, fitting, members, rng)
        kept, parted = checking.fit(stack).min() / pilot.fit, parting(stack, checking, owners, rng)
        accepted = kept >= KEPT and parted >= PARTING
        trials.append((members, kept, parted, accepted))
        if not accepted:
            break
        found = stack
    evidence = pd.DataFrame(trials, columns=["members", "kept", "parting", "accepted"])
    return found, evidence.set_index("members")
