"""From prepared rows to a model and its findings: the one path of an audit and of a study's rounds.

Nothing here is ever given the held-out rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from whyso.core.arrays import Floats, Ints
from whyso.core.progress import advance, progress
from whyso.core.results import Audit, Importance
from whyso.core.seeds import sample_rows
from whyso.core.settings import settings
from whyso.core.table import Table
from whyso.engine.model import split
from whyso.methods.ale import ale
from whyso.methods.importance import permutation_importance
from whyso.methods.lime import lime
from whyso.methods.scoring import Scoring
from whyso.methods.shap import shap
from whyso.refine import evaluate, evidence, validate
from whyso.refine.advice import advice
from whyso.refine.dataset import Dataset
from whyso.refine.evaluate import Answers
from whyso.refine.evidence import Explained
from whyso.refine.families.base import Options
from whyso.refine.few_reasons import few_reasons, few_rows
from whyso.refine.few_rules import few_rules
from whyso.refine.findings import findings
from whyso.refine.split import hold_out
from whyso.refine.train import KINDS, Recipe, Trainer
from whyso.refine.validate import MOST_SCORED

Watcher = Callable[[str, float], None]
"""Is told what begins now, and the share of the work that is done."""
EXPLAINED_ROWS, _MOST_TRAINED = 150, 200_000


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Any
    name: str
    trained: int
    """On how many rows whyso trained it."""
    explained: Explained


@dataclass(frozen=True, eq=False)
class Validated(Fitted):
    options: Options
    scored: Ints
    answers: Floats
    """For the ``scored`` rows, each from a model that was fitted without it."""


def fit(data: Dataset, recipe: Recipe, watch: Watcher | None = None) -> Validated:
    """Tune, cross-validate, train on all of ``data``, and explain."""
    used = sample_rows(len(data), _MOST_TRAINED, recipe.seed)
    data = data.take(used)
    trainer = Trainer(data, recipe)
    turns = validate.plan(trainer)
    steps = ["Choosing the model's settings"] * len(trainer.candidates)
    steps += [f"Cross-validating, part {i + 1} of {len(turns)}" for i in range(len(turns))]
    steps += ["Training the model", "Explaining the model"]
    ahead = enumerate(steps)

    def step() -> None:
        done, label = next(ahead)
        advance(1)
        if watch:
            watch(label, done / (len(steps) + 2))

    # Boosting's threads meet after every node. On a small table they gain little, and on a busy computer
    # they spend most of their time waiting for each other.
    threads = min(settings().threads, 1 + trainer.X.size // 2**21)
    with progress("Training", len(steps)), threadpool_limits(threads, "openmp"):
        options = trainer.tune(step)
        values, importance = validate.validate(trainer, options, turns, step)
        step()
        model = trainer.pipeline(options)
        step()
    scored = used[np.concatenate([rows for _, rows in turns])]
    scale = "prediction" if data.target.classes is None else "probability"
    explained = explain(model, data, importance, scale, recipe.seed)
    return Validated(model, KINDS[recipe.model], len(data), explained, options, scored, values)


def adopt(judge: Scoring, data: Dataset, seed: int) -> Fitted:
    """Explain a user's model, which ``judge`` scores on some of ``data``."""
    scale, slow = judge.scales[0], "opaque" in judge.engine.backend.name
    some = data.take(sample_rows(len(data), 2000 if slow else MOST_SCORED, seed))
    scoring = {"probability": "neg_log_loss", "margin": "accuracy", "prediction": "r2"}[scale]
    importance = permutation_importance(judge.source, some.X, some.target.values, scoring=scoring, seed=seed)
    name = f"your {type(split(judge.source)[1]).__name__}"
    return Fitted(judge.source, name, 0, explain(judge.source, data, importance, scale, seed))


def scorer(model: Any, data: Dataset) -> Scoring:
    return Scoring(model, Table.of(data.X), data.target.values, None, None)


def explain(model: Any, data: Dataset, importance: Importance, scale: str, seed: int) -> Explained:
    X, slow = data.X, "opaque" in importance.backend
    public, width = [name for name in X if not data.roles[name].private], X.shape[1]
    many = X.iloc[sample_rows(len(X), 2000 if slow else 20_000, seed)]
    orders = {name: data.roles[name].order for name in public}
    grid = {name: [v for v in order if (many[name] == v).any()] for name, order in orders.items() if order}
    few = few_rows(X, 60 if slow else EXPLAINED_ROWS, seed)
    shared = {"background": X.iloc[sample_rows(len(X), 20_000, seed)], "scale": scale, "seed": seed}
    budget = max(256 + 4 * width, 0 if slow else 1024)
    shapley = shap(model, few, budget=budget, background_size=32 if slow else 128, **shared)
    surrogate = lime(model, few, budget=max(5000, 10 * width), **shared)
    return Explained(
        replace(shapley, data=shapley.data[public]),
        replace(surrogate, data=surrogate.data[public]),
        ale(model, many, features=public, scale=scale, grid={k: v for k, v in grid.items() if v}, seed=seed),
        importance,
    )


def conclude(
    data: Dataset,
    fitted: Fitted,
    answers: Answers,
    scores: pd.DataFrame,
    seed: int,
    *,
    held_out: bool = True,
    exploratory: bool = False,
) -> Audit:
    """The findings on ``data``. The ``answers`` and their ``scores`` are passed on, and enter no finding."""
    target, explained = data.target, fitted.explained
    facts = pd.concat([evidence.of_data(data), evidence.of_model(data, explained)], axis=1)
    found = findings(facts, data.expected, target.outcome, explained.ale.scale, data.columns["wording"])
    rows = sample_rows(len(data), 2 * MOST_SCORED, seed)
    checking = hold_out(data.sets, target, rows, 0.3, seed)
    leaks = evaluate.leaks(data.numbers, target, rows[~checking], rows[checking])
    private = [name for name in data.X if data.roles[name].private]
    identifiers = [name for name in private if found.at[name, "shap"] > 1e-9]
    output, slow = target.classes[-1] if target.classes else 0, "opaque" in explained.shap.backend
    return Audit(
        target=target.name,
        classes=target.classes,
        outcome=target.outcome,
        model_name=fitted.name,
        model=fitted.model,
        rows=data.rows | {"training": fitted.trained, "scored": len(answers.truth)},
        held_out=held_out,
        exploratory=exploratory,
        advice=advice(found, scores, leaks, identifiers, target, held_out, exploratory),
        findings=found,
        evidence=facts,
        profiles=evidence.profiles(data),
        scores=scores,
        confusion=answers.confusion(target.classes),
        columns=data.columns,
        leaks=leaks,
        subsets=few_reasons(fitted.model, data.X, private, output, slow, seed),
        rules=few_rules(fitted.model, data.X, private, seed),
        notes=data.notes,
        **vars(explained),
    )
