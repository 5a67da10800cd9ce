"""The main job: from a table to a verdict on every feature."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats, Ints
from whyso.core.containers import unpack
from whyso.core.errors import InputError, ModelError, listing, unknown, whole
from whyso.core.results import Audit
from whyso.core.seeds import sample_rows
from whyso.core.table import Table
from whyso.engine.model import offers, split
from whyso.methods.ale import ale
from whyso.methods.importance import permutation_importance
from whyso.methods.lime import lime
from whyso.methods.scoring import Scoring
from whyso.methods.shap import shap
from whyso.refine import evaluate
from whyso.refine.advice import advice
from whyso.refine.findings import Explained, findings
from whyso.refine.split import duplicate_sets, hold_out
from whyso.refine.target import Target, read_target
from whyso.refine.train import KINDS, train
from whyso.refine.user_model import model_frame, read_for
from whyso.tables.expectations import read_expectations, resolve
from whyso.tables.read import read_table
from whyso.tables.roles import Role, as_dates, positions, role

LEAST_ROWS, MOST_FEATURES = 20, 2000
_TRAINING_ROWS, _SCORED_ROWS = 200_000, 10_000


def audit(
    data: Any,
    target: Any,
    *,
    expect: Any = None,
    classes: Any = None,
    model: Any = "mlp",
    task: str | None = None,
    keep: Any = (),
    drop: Any = (),
    held_out: bool = False,
    seed: int = 0,
) -> Audit:
    """Train a model on a table, or take yours; explain it four ways; and judge every feature.

    Args:
        data: A frame, or the path of a file for `whyso.read_table`.
        target: The column to predict.
        expect: Maps a feature, or ``"*"`` for all others with an order, to +1 or -1: higher values should
            tend towards, or away from, the last of ``classes`` or a higher target. Or a file of the same.
        classes: The target's labels in order. Needed with ``expect``, unless their order is a known one.
        model: ``"mlp"``, ``"boosting"``, ``"forest"``, ``"linear"``, or your fitted model.
        task: ``"classification"`` or ``"regression"``. By default text, and whole numbers with up to five
            different values, are classes.
        keep: Columns to use although they look like identifiers or free text.
        drop: Columns to leave out of the model that the audit trains.
        held_out: Says that your fitted model was not trained on these rows.

    >>> import whyso
    >>> from sklearn.datasets import load_diabetes
    >>> result = whyso.audit(load_diabetes(as_frame=True).frame, "target", expect={"bmi": +1}, model="linear")
    >>> result.findings.loc["bmi", "verdict"]
    'consistent'
    """
    ours = isinstance(model, str)
    whole("seed", seed, 0)
    if ours and model not in KINDS:
        raise unknown("kind of model", model, KINDS)
    if ours and held_out:
        raise InputError(
            "held_out is for a fitted model of your own. An audit that trains one holds rows out itself."
        )
    task = task if ours else _task_of(model, task)
    frame = _frame(data, target, None if ours else model)
    read, frame = len(frame), frame[frame[target].notna()]
    if not len(frame):
        raise InputError(f"No row has a value for the target {target!r}.")
    goal = read_target(frame[target], classes, task)
    if len(frame) < LEAST_ROWS:
        raise InputError(
            f"An audit needs at least {LEAST_ROWS} rows with a target, and there are {len(frame)}."
        )
    X, roles = _features(frame.drop(columns=[target]), None if ours else model, keep, drop)
    if expect is not None and not goal.ordered:
        raise InputError(
            f"The classes of {target!r} have no known order: {listing(goal.classes or [])}. With "
            "expectations, give classes (--classes), ending with the one that +1 points to."
        )
    expected, roles = resolve([] if expect is None else read_expectations(expect), frame, roles)

    (sets, independent), rows = duplicate_sets(X, goal), np.arange(len(X))
    held = hold_out(sets, goal, rows, 0.25, seed)
    fitting, checking = _some(rows[~held], _TRAINING_ROWS, seed), _some(rows[held], _SCORED_ROWS, seed)
    if ours:
        name, training, scored = KINDS[model], fitting, checking
        tuning = hold_out(sets, goal, training, 0.2, seed)
        model = train(
            model, X.iloc[training], goal.values[training], roles, tuning, bool(goal.classes), seed % 2**32
        )
    else:
        name, training, scored = (
            f"your {type(split(model)[1]).__name__}",
            rows,
            _some(rows, _SCORED_ROWS, seed),
        )
    judge = Scoring(model, Table.of(X.iloc[scored]), goal.values[scored], None, None)
    scores = evaluate.scores(judge, goal.values[training], sets[scored], seed)
    explained = _explain(judge, X, roles, training, scored, seed)

    columns = {feature: _numbers(X[feature], roles[feature]) for feature in X}
    leaks = evaluate.leaks(columns, goal, _some(fitting, _SCORED_ROWS, seed), checking)
    found = findings(columns, roles, goal, expected, explained, independent)
    identifiers = [feature for feature in X if roles[feature].private and found.at[feature, "shap"] > 1e-9]
    return Audit(
        target=target,
        classes=goal.classes,
        outcome=goal.outcome,
        model_name=name,
        model=model,
        rows={"read": read, "without target": read - len(X), "duplicates": len(X) - int(sets.max()) - 1}
        | {"training": len(training) if ours else 0, "scored": len(scored)},
        held_out=ours or held_out,
        advice=advice(found, scores, leaks, identifiers, goal, ours or held_out),
        findings=found,
        scores=scores,
        columns=_described(frame, X, roles),
        leaks=leaks,
        notes=_notes(goal, roles, X, read),
        **vars(explained),
    )


def _frame(data: Any, target: Any, model: Any) -> pd.DataFrame:
    if isinstance(data, str | os.PathLike):
        frame = read_table(data) if model is None else read_for(model, data, target)
    else:
        frame = unpack("data", data)[0]
    if not isinstance(frame, pd.DataFrame):
        raise InputError("data must be a frame with named columns, or the path of a file.")
    if not np.isscalar(target):
        raise InputError(f"target must be the name of a column of data, got {type(target).__name__}.")
    if target not in frame.columns:
        raise unknown("target column", target, frame.columns)
    return frame


def _task_of(model: Any, task: str | None) -> str:
    own = "regression" if offers(model)[0] is None else "classification"
    if task not in (None, own):
        raise ModelError(f"task is {task!r}, but the model is one for {own}.")
    return own


def _features(frame: pd.DataFrame, model: Any, keep: Any, drop: Any) -> tuple[pd.DataFrame, dict[Any, Role]]:
    """The columns for the user's model, or those fit to train one on."""
    if frame.shape[1] > MOST_FEATURES:
        raise InputError(
            f"The table has {frame.shape[1]:,} features, and an audit takes at most {MOST_FEATURES:,}."
        )
    frame = frame if model is None else model_frame(model, frame)
    keep, drop = ([names] if np.isscalar(names) else list(names or ()) for names in (keep, drop))
    for name in (*keep, *drop):
        if name not in frame.columns:
            raise unknown("feature", name, frame.columns)
    roles = {
        name: Role("aside", "dropped at your request") if name in drop else role(column, name in keep)
        for name, column in frame.items()
    }
    if model is not None:
        if drop:
            raise InputError("drop is for a model that the audit trains. Yours needs all its columns.")
        if all(its.private for its in roles.values()):
            raise InputError(
                "All the model's columns look like identifiers or free text. Name any that is not in keep."
            )
        return frame, roles
    X = frame[[name for name in frame if roles[name].kind != "aside"]].copy()
    if not X.shape[1]:
        reasons = "; ".join(f"{name} is {one.description}" for name, one in list(roles.items())[:5])
        raise InputError(f"There is no column to learn from. {reasons}".strip())
    if len({isinstance(name, str) for name in X}) > 1:
        raise InputError(f"The columns' names must be all text or all numbers, got {listing(X)}.")
    for name in X:
        if roles[name].kind == "date":
            X[name] = as_dates(X[name])
    return X, roles


def _some(rows: Ints, most: int, seed: int) -> Ints:
    return rows[sample_rows(len(rows), most, seed)]


def _explain(
    judge: Scoring, X: pd.DataFrame, roles: dict[Any, Role], training: Ints, scored: Ints, seed: int
) -> Explained:
    model, scale, width = judge.source, judge.scales[0], X.shape[1]
    slow = "opaque" in judge.engine.backend.name
    public = [name for name in X if not roles[name].private]
    many = X.iloc[sample_rows(len(X), 2000 if slow else 20_000, seed)]
    orders = {name: roles[name].order for name in public}
    grid = {name: [v for v in order if (many[name] == v).any()] for name, order in orders.items() if order}
    few = X.iloc[_some(scored, (60 if slow else 150) * 150 // max(width, 150), seed)]
    shared = {"background": X.iloc[_some(training, 20_000, seed)], "scale": scale, "seed": seed}
    shapley, surrogate = (
        shap(
            model,
            few,
            budget=max(256 + 4 * width, 0 if slow else 1024),
            background_size=32 if slow else 128,
            **shared,
        ),
        lime(model, few, budget=max(5000, 10 * width), **shared),
    )
    scoring = {"probability": "neg_log_loss", "margin": "accuracy", "prediction": "r2"}[scale]
    weighed = sample_rows(len(scored), 2000 if slow else len(scored), seed)
    return Explained(
        replace(shapley, data=shapley.data[public]),
        replace(surrogate, data=surrogate.data[public]),
        ale(model, many, features=public, scale=scale, grid={k: v for k, v in grid.items() if v}, seed=seed),
        permutation_importance(model, X.iloc[scored[weighed]], judge.y[weighed], scoring=scoring, seed=seed),
    )


def _numbers(column: pd.Series, its: Role) -> Floats:
    """Positions in the column's order, or codes for its categories; NaN for missing values."""
    if its.has_order:
        return positions(column, its)
    codes = pd.factorize(column)[0]
    return np.where(codes < 0, np.nan, codes)


def _described(frame: pd.DataFrame, X: pd.DataFrame, roles: dict[Any, Role]) -> pd.DataFrame:
    rows = {
        name: {
            "used": name in X,
            "read as": its.description,
            "has order": its.has_order,
            "levels": X[name].nunique() if name in X else 0,
            "missing": int(frame[name].isna().sum()),
        }
        for name, its in roles.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("column")


def _notes(goal: Target, roles: dict[Any, Role], X: pd.DataFrame, read: int) -> list[str]:
    notes = []
    if aside := [f"{name} ({its.description})" for name, its in roles.items() if name not in X]:
        notes.append(
            f"Set aside: {', '.join(aside)}."
            + " Use --keep for any that belongs in the model." * any(its.private for its in roles.values())
        )
    if read > len(X):
        notes.append(f"Left out {read - len(X):,} of the {read:,} rows, which have no value for {goal.name}.")
    distinct = len(pd.unique(goal.values))
    if goal.classes is None and distinct <= 20:
        notes.append(
            f"{goal.name} is read as a quantity. If its values are classes, use --task classification."
        )
    return notes
