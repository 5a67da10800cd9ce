"""The main job: from a table to a verdict on every feature."""

from dataclasses import replace
from typing import Any, Unpack

from whyso.core.errors import InputError, ModelError, unknown, whole
from whyso.core.results import Audit
from whyso.core.seeds import sample_rows
from whyso.engine.model import offers
from whyso.refine import evaluate, examine
from whyso.refine.alternatives import other_rules
from whyso.refine.dataset import Dataset
from whyso.refine.prepare import prepare
from whyso.refine.train import KINDS, Recipe
from whyso.refine.validate import MOST_SCORED
from whyso.tables.options import Reading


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
    alternatives: bool = False,
    seed: int = 0,
    **reading: Unpack[Reading],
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
        alternatives: Also search for other rules that fit the data as well, with other features.
        reading: The options of `whyso.read_table`, such as ``sheet``, ``missing`` and ``order``.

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
    options = {"classes": classes, "task": task, "expect": expect, "keep": keep, "drop": drop}
    table = Dataset.of(prepare(data, target, reading=reading, model=None if ours else model, **options))
    others = other_rules(table, seed) if alternatives else None
    seen = scored = table
    if ours:  # the held-out rows give the scores and nothing else, so that a study can still rely on them
        seen, held = table.split(seed)
        scored = table.take(held)
    scored = scored.take(sample_rows(len(scored), MOST_SCORED, seed))
    fitted: examine.Fitted
    if ours:
        fitted = examine.fit(seen, Recipe(model, seed=seed))
        answers = evaluate.Answers.of(examine.scorer(fitted.model, scored))
    else:
        judge = examine.scorer(model, scored)
        answers = evaluate.Answers.of(judge)
        fitted = examine.adopt(judge, seen, seed)
    scores = evaluate.scores(answers, seen.target.values, scored.sets, seed)
    result = examine.conclude(seen, fitted, answers, scores, seed, held_out=ours or held_out)
    return replace(result, alternatives=others)


def _task_of(model: Any, task: str | None) -> str:
    own = "regression" if offers(model)[0] is None else "classification"
    if task not in (None, own):
        raise ModelError(f"task is {task!r}, but the model is one for {own}.")
    return own
