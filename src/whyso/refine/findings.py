"""A verdict and one plain sentence for each feature (docs/audit.md has the rules)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, norm

from whyso.core.arrays import Floats
from whyso.core.results import Attribution, Effects, Importance
from whyso.core.words import amount, shown
from whyso.refine.evidence import Association, Shape, association, shape
from whyso.refine.target import Target
from whyso.tables.roles import Role

_FALSE_DISCOVERIES = 0.05
_NEGLIGIBLE_CORRELATION = 0.1
_NEGLIGIBLE_EFFECT = 0.02  # of the outcome's standard deviation
_IRRELEVANT = 2.5  # a feature that the data do not back either is irrelevant up to this many times that


@dataclass(frozen=True, eq=False)
class Explained:
    shap: Attribution
    lime: Attribution
    ale: Effects
    importance: Importance


@dataclass(frozen=True)
class _Case:
    role: Role
    expected: int
    data: Association
    linked: bool
    """Whether the association holds up among those of all features."""
    model: Shape
    used: bool
    """Whether the model's effect is more than negligible."""
    active: bool
    """Whether it matters in any way: for another class, or together with other features."""
    helps: bool
    """Whether shuffling the feature clearly hurts the score."""

    @property
    def model_sign(self) -> int:
        return (
            int(np.sign(self.model.effect)) if self.used and abs(self.model.effect) > self.model.error else 0
        )

    @property
    def data_sign(self) -> int:
        return int(np.sign(self.data.value)) if self.linked else 0


def findings(
    columns: dict[Any, Floats],
    roles: dict[Any, Role],
    target: Target,
    expected: dict[Any, int],
    explained: Explained,
    independent: float,
) -> pd.DataFrame:
    """By feature, the most influential first."""
    shap, ale, importance = explained.shap, explained.ale, explained.importance
    output = 0 if target.classes is None else shap.outputs.index(target.classes[-1])
    level = target.level
    if ale.scale == "margin":
        least = _NEGLIGIBLE_EFFECT * shap.prediction.std(axis=0) + 1e-300
    else:
        truth = [target.values == label for label in shap.outputs] if target.classes else [level]
        least = _NEGLIGIBLE_EFFECT * np.maximum(np.std(truth, axis=1), 0.05 * bool(target.classes))
    data = {
        name: association(values, level, roles[name].has_order, independent)
        for name, values in columns.items()
    }
    linked = false_discovery_control([one.p for one in data.values()]) < _FALSE_DISCOVERIES
    chance = norm.sf(importance.values / (importance.stderr + 1e-100))
    helping = false_discovery_control(np.minimum(2 * chance, 1)) < _FALSE_DISCOVERIES
    # Where all effects are small, the larger ones among them are what the model runs on.
    small = np.clip((np.abs(shap.values).mean(axis=0) / least).max() / 4, 1, _IRRELEVANT)
    rows = {}
    for j, name in enumerate(shap.features):
        influence = np.abs(shap.values[:, j]).mean(axis=0)
        model = shape(ale[name], output, roles[name]) if name in ale.features else Shape(influence[output])
        used, helps = model.spread > least[output], helping[j]
        size = max(model.spread / least[output], (influence / least).max())
        active = size > small
        case = _Case(
            roles[name],
            expected.get(name, 0),
            data[name],
            linked[j],
            model,
            used,
            active,
            helps and (used or active),
        )
        verdict = _verdict(case)
        rows[name] = {
            "verdict": verdict,
            "expected": case.expected,
            "explanation": _sentence(verdict, case, ale.scale),
            "effect": model.effect,
            "effect_lower": model.effect - model.error,
            "effect_upper": model.effect + model.error,
            "correlation": case.data.value,
            "correlation_lower": case.data.lower,
            "correlation_upper": case.data.upper,
            "importance": importance.values[j],
            "importance_lower": importance.lower[j],
            "importance_upper": importance.upper[j],
            "shap": influence[output],
            "lime": np.abs(explained.lime.values[:, j, output]).mean(),
        }
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("feature")
    return frame.sort_values("shap", ascending=False, kind="stable")


def _verdict(case: _Case) -> str:
    if not case.active and max(-case.data.lower, case.data.upper) < _NEGLIGIBLE_CORRELATION:
        return "irrelevant"
    supported = case.linked or case.helps
    if not case.role.has_order:
        return "varies" if supported else "undecided"
    if case.expected * case.data_sign < 0:
        return "inconsistent"
    if case.used and case.model.turns and case.helps:
        return "non-monotone"
    if case.expected * case.model_sign < 0 and supported:
        return "model-only"
    direction = (case.model_sign or case.data_sign) if supported else 0
    if not direction:
        return "varies" if case.active and case.helps else "undecided"
    return "consistent" if case.expected else "increasing" if direction > 0 else "decreasing"


def _sentence(verdict: str, case: _Case, scale: str) -> str:
    if verdict == "irrelevant":
        return "The data show next to no link, and the model hardly uses it."
    lead = {
        "inconsistent": "The data run against your expectation. ",
        "model-only": "The model runs against your expectation, and the data do not. ",
        "undecided": "Too little evidence to say. ",
    }.get(verdict, "")
    return f"{lead}{_about_model(verdict, case, scale)}; {_about_data(case)}."


def _about_model(verdict: str, case: _Case, scale: str) -> str:
    model = case.model
    if not case.used:
        elsewhere = "The model uses it only together with other features, or for other classes"
        return elsewhere if case.active and case.helps else "The model hardly uses it"
    if model.extremes is None:
        return "The model uses it"
    lowest, highest = map(shown, model.extremes)
    if not case.role.has_order:
        return f"The model's answer is highest for {highest} and lowest for {lowest}"
    if verdict == "non-monotone" or not case.model_sign:
        return f"The model's answer rises and falls, highest at {highest} and lowest at {lowest}"
    change = f"{amount(abs(model.effect), scale)} {'higher' if model.effect > 0 else 'lower'}"
    if model.two_valued:
        return (
            f"The model's answer is {amount(abs(model.effect), scale)} higher for {highest} than for {lowest}"
        )
    return f"The model's answer is {change} for {'late dates' if case.role.kind == 'date' else 'high values'}"


def _about_data(case: _Case) -> str:
    if not case.linked:
        return "taken alone, it has no clear link in the data"
    if not case.role.has_order:
        return "its categories differ in the data"
    way = "up" if case.data_sign > 0 else "down"
    agreement = {1: f"{way} too", 0: way, -1: f"the other way, {way}"}[case.data_sign * case.model_sign]
    return f"taken alone, the data point {agreement} (correlation {case.data.value:+.2f})"
