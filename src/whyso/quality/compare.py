"""Which explanation to trust: methods measured on the user's own model and inputs."""

from typing import Any

import numpy as np

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, unknown, whole
from whyso.core.progress import progress
from whyso.core.results import Comparison
from whyso.engine.parts.choice import Inputs
from whyso.quality import curves
from whyso.quality.checks import likeness
from whyso.quality.entrants import SAMPLERS, entrants_of, network_of
from whyso.quality.subjects import Subject, subject_of
from whyso.quality.trial import Trial

_CHECKS = ("stability", "randomisation")
_TABLE_ORDERS, _OTHER_ORDERS = 16, 4


def compare(
    model: Any,
    X: Any,
    *,
    methods: Any = None,
    background: Any = None,
    output: Any = None,
    scale: str | None = None,
    groups: Any = None,
    budget: int | None = None,
    checks: Any = None,
    tokenizer: Any = None,
    processor: Any = None,
    seed: int = 0,
) -> Comparison:
    """Run attribution methods on a table's rows, texts or images, and rank them by how well they hold.

    The rank is by deletion and insertion curves (Petsiuk et al., 2018). docs/compare.md defines each measure.

    Args:
        methods: Names such as ``"shap"`` and ``"deeplift"``; by default the usual ones that apply. In a dict,
            a name of yours may also map to a function of the model and inputs, or to values that are ready.
        background: What stands in for a hidden part, for the methods and the curves. Required for a table.
        output: The class or output to explain; by default each input's predicted one.
        groups: The parts: of a table as in `whyso.shap`, of an image as in docs/inputs.md.
        budget: The samples that SHAP and LIME take for each input.
        checks: Which of ``"stability"`` and ``"randomisation"`` to measure; by default those that apply.
            Each runs every method once more.

    >>> import numpy as np, whyso
    >>> rows = np.random.default_rng(0).normal(size=(100, 4))
    >>> methods = {"shap": "shap", "size": lambda model, X: abs(X)}
    >>> result = whyso.compare(lambda X: X @ [3, -2, 1, 0], rows[:20], background=rows, methods=methods)
    >>> result.to_frame()["rank"].to_dict()
    {'shap': 1, 'size': 2}
    """
    inputs = Inputs(model, X, background, tokenizer, processor, None)
    subject = subject_of(inputs, output, scale, groups, whole("seed", seed, 0))
    entrants, checks = entrants_of(methods, subject), _chosen(checks, subject)
    if budget is not None and not any(one.known in SAMPLERS for one in entrants):
        raise InputError("budget is for shap and lime, and neither is among the methods.")
    options = {
        "scale": scale,
        "budget": budget if budget is None else whole("budget", budget, 1),
        "seed": seed,
    }
    trial = Trial(subject, options, list(subject.parts.notes))
    with progress("Comparing", len(entrants) * len(subject) * (1 + len(checks))):
        runs = trial.first(entrants, methods is None)
        checked = {name: getattr(trial, name)(runs) for name in checks}

    values = np.array([one.values for one in runs.values()])
    orders = _TABLE_ORDERS if subject.kind == "table" else _OTHER_ORDERS
    drawn = curves.measure(subject.parts, subject.asked, values, orders, seed)
    gains = (drawn.areas[:-1] - drawn.areas[-1]) * [-1, 1]
    measures = {
        "area": gains.sum(axis=2),
        "deletion": gains[..., 0],
        "insertion": gains[..., 1],
        "infidelity": np.where([[one.claims.effects] for one in runs.values()], drawn.infidelity, np.nan),
        "conservation": np.array([one.conservation for one in runs.values()]),
    } | checked
    area = measures["area"].mean(axis=1)
    order = np.argsort(-np.round(area / (np.abs(area).max() or 1.0), 9), kind="stable")
    ranked, values = [list(runs.items())[k] for k in order], values[order]
    alone = ["One input gives no standard errors, so no method is clearly better."] * (len(subject) == 1)
    return Comparison(
        method="Comparison",
        algorithm=f"{len(runs)} methods on {len(subject):,} inputs; hidden parts take {subject.parts.fill}",
        exact=False,
        methods=[entrant.name for entrant, _ in ranked],
        algorithms=[one.algorithm for _, one in ranked],
        measures={name: own[order] for name, own in measures.items()},
        seconds=np.array([one.seconds for _, one in ranked]) / len(subject),
        curves=drawn.points[order],
        chance=drawn.points[-1],
        values=values,
        agreements=_agreements(values),
        explained=subject.labels,
        features=subject.features,
        views=subject.parts.views,
        data=subject.data,
        **subject.parts.model.evidence(subject.parts.backend, [*trial.notes, *alone]),
    )


def _chosen(checks: Any, subject: Subject) -> list[str]:
    possible = ("stability",) if network_of(subject.model) is None else _CHECKS
    if not isinstance(checks, str | list | tuple | set | None):
        raise InputError(f'checks must be a list, such as ["stability"] or [], got {checks!r}.')
    asked = possible if checks is None else [checks] if isinstance(checks, str) else checks
    for name in asked:
        if name not in _CHECKS:
            raise unknown("check", name, _CHECKS)
        if name not in possible:
            raise InputError("randomisation needs a torch module, or one of scikit-learn's MLPs.")
    return [name for name in _CHECKS if name in asked]


def _agreements(values: Floats) -> Floats:
    found = np.full((len(values), *values.shape[:2]), np.nan)
    for a, b in zip(*np.triu_indices(len(values)), strict=True):
        found[a, b] = found[b, a] = likeness(values[a], values[b], ranked=True)
    silent = np.isnan(found.diagonal().T)
    return np.where(silent | silent[:, None], np.nan, found)
