"""A study's rounds, each a folder that is written once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whyso.core.files import failing
from whyso.core.results import Audit
from whyso.core.storage import load, save
from whyso.refine import evaluate, examine
from whyso.refine.dataset import Dataset
from whyso.refine.disk import as_json, now, read_json, whole_folder
from whyso.refine.evaluate import Answers
from whyso.refine.model_file import read_skops, write_skops
from whyso.refine.train import Recipe
from whyso.refine.validate import OVERLAP


@dataclass(frozen=True, eq=False)
class Round:
    folder: Path

    @cached_property
    def plan(self) -> dict[str, Any]:
        return read_json(self.folder / "round.json")["plan"]

    @cached_property
    def audit(self) -> Audit:
        return load(self.folder / "audit.whyso")

    @property
    def model_path(self) -> Path:
        return self.folder / "model.skops"

    def model(self) -> Any:
        with failing("read", self.model_path):
            return read_skops(self.model_path, [])


def recipe_of(plan: dict[str, Any], seed: int) -> Recipe:
    return Recipe(plan["model"], plan["oversample"], plan["search"], seed, dict(plan["constraints"]))


def run(
    folder: Path,
    data: Dataset,
    plan: dict[str, Any],
    seed: int,
    first: Round | None,
    watch: examine.Watcher | None,
) -> None:
    """Train the model of ``plan``, compare it with the ``first`` on the same folds, and store it all."""
    data = data.take(np.arange(len(data)), plan["features"])
    fitted = examine.fit(data, recipe_of(plan, seed), watch)
    if watch:
        watch("Weighing the evidence", 0.92)
    rows, values, earlier = fitted.scored, fitted.answers, fitted.answers
    if first:
        with failing("read", first.folder), np.load(first.folder / "answers.npz") as stored:
            # The same rows, unless another release of whyso drew the first round's folds.
            rows, ours, theirs = np.intersect1d(rows, stored["rows"], return_indices=True)
            values, earlier = values[ours], stored["answers"][theirs]
    scored = data.take(rows, [])
    answers, before = (Answers.given(scored.target, said) for said in (values, earlier))
    scores = evaluate.scores(answers, data.target.values, scored.sets, seed, before, OVERLAP)
    audit = examine.conclude(data, fitted, answers, scores, seed, exploratory=True)
    with whole_folder(folder) as draft:
        save(audit, draft / "audit.whyso")
        write_skops(fitted.model, draft / "model.skops")
        np.savez(draft / "answers.npz", rows=fitted.scored, answers=fitted.answers)
        (draft / "round.json").write_text(as_json({"time": now(), "plan": plan, "chosen": fitted.options}))


def final_scores(rounds: list[Round], working: Dataset, held_out: Dataset, seed: int) -> dict[str, Any]:
    """The last round's model and the first's, on rows that neither they nor any decision has seen."""

    def answers(one: Round) -> Answers:
        rows = held_out.take(np.arange(len(held_out)), one.plan["features"])
        return Answers.of(examine.scorer(one.model(), rows))

    scores = evaluate.scores(
        answers(rounds[-1]), working.target.values, held_out.sets, seed, answers(rounds[0])
    )
    return {"rows": len(held_out), "scores": scores.to_dict("index")}
