"""A verdict for each feature, from the evidence and the expectations (docs/findings.md has the rules)."""

from typing import Any

import numpy as np
import pandas as pd

from whyso.core.words import series
from whyso.refine.sentences import NEGLIGIBLE_CORRELATION, quoted, sentence

_FALSE_ALARMS = 0.35  # expected in a run at worst: when every doubtful feature is in truth unrelated
_FALSE_ALARMS_IN_NOISE = 0.01  # the same for a table in which nothing is clearly linked
_WEAKEST_ALARM = 0.02
_CLEARLY = 0.01
_SIGNED = ("effect", "correlation", "adjusted")
_COLUMNS = [
    *(name + end for name in ("effect", "correlation", "importance") for end in ("", "_lower", "_upper")),
    *("shap", "lime", "adjusted", "adjusted_lower", "adjusted_upper", "overlaps"),
]


def findings(
    evidence: pd.DataFrame, expected: dict[Any, int], outcome: str, scale: str, wording: pd.Series
) -> pd.DataFrame:
    """By feature, the most influential first."""
    wanted = np.array([expected.get(name, 0) for name in evidence.index])
    way, p = np.sign(evidence["correlation"]).astype(int), evidence["correlation_p"]
    # Among many true links, false-discovery control lets weak ones pass, and half of the false ones would
    # run against an expectation. So alarms have a budget, shared by the features that could raise one.
    doubtful = max(1, np.sum((wanted != 0) & (wanted != way * evidence["linked"])))
    budget = _FALSE_ALARMS if p.min() * len(p) < _CLEARLY else _FALSE_ALARMS_IN_NOISE
    alarm = (wanted * way < 0) & (p / 2 < min(budget / doubtful, _WEAKEST_ALARM))
    clear = evidence["used"] & (evidence["effect_lower"] * evidence["effect_upper"] > 0)
    called = {name: quoted(text) if text else name for name, text in wording.items()}
    cases = evidence.assign(
        expected=wanted,
        alarm=alarm,
        overlaps=[series(map(called.get, others)) for others in evidence["overlaps"]],
        linked=evidence["linked"] | alarm,
        data_sign=way * (evidence["linked"] | alarm),
        model_sign=np.where(clear, np.sign(evidence["effect"]), 0).astype(int),
    )
    verdicts = [_verdict(case) for case in cases.itertuples()]
    words = [sentence(*pair, outcome, scale) for pair in zip(verdicts, cases.itertuples(), strict=True)]
    columns: dict[str, Any] = {"verdict": verdicts, "expected": wanted, "explanation": words}
    columns |= {name: cases[name].to_numpy() for name in _COLUMNS}
    # The order of two categories is ours, and means nothing until an expectation refers to it.
    turned = (cases["kind"] == "pair").to_numpy() & (wanted == 0) & (way < 0)
    for name in _SIGNED:
        lower, upper = f"{name}_lower", f"{name}_upper"
        for own, opposite in ((name, name), (lower, upper), (upper, lower)):
            columns[own] = np.where(turned, -cases[opposite], cases[own])
    return pd.DataFrame(columns, evidence.index).sort_values("shap", ascending=False, kind="stable")


def _verdict(case: Any) -> str:
    negligible = max(-case.correlation_lower, case.correlation_upper) < NEGLIGIBLE_CORRELATION
    if negligible and not (case.active or case.data_turns):
        return "irrelevant"
    supported = case.linked or case.helps
    if case.kind in ("category", "aside") or (case.kind == "pair" and not case.expected):
        return "varies" if supported else "undecided"
    data_against, model_against = case.expected * case.data_sign < 0, case.expected * case.model_sign < 0
    if case.alarm or (data_against and model_against and case.helps):
        if case.expected * case.adjusted > 0 and case.adjusted_p < _CLEARLY:
            return "confounded"
        if not (case.data_turns and abs(case.correlation) < NEGLIGIBLE_CORRELATION):
            return "inconsistent"
    if case.data_turns or (case.used and case.model_turns and case.helps):
        return "non-monotone"
    if data_against:
        return "undecided"
    if model_against and supported:
        return "model-only"
    direction = (case.model_sign or case.data_sign) if supported else 0
    if not direction:
        return "varies" if case.active and case.helps else "undecided"
    return "consistent" if case.expected else "increasing" if direction > 0 else "decreasing"
