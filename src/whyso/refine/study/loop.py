"""The loop itself: look at the findings, decide, retrain, finish."""

import os
import pickle
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from whyso.core.errors import InputError, unknown, whole
from whyso.core.files import replacing
from whyso.core.results import Audit, History
from whyso.refine.disk import locked
from whyso.refine.examine import Watcher
from whyso.refine.study import entries, rounds, start
from whyso.refine.study.history import history
from whyso.refine.study.ledger import Ledger
from whyso.refine.study.log import Entry
from whyso.refine.study.records import Records
from whyso.refine.study.wording import read_wording
from whyso.refine.train import Recipe
from whyso.tables.options import Reading, as_list

_EXPORTS = (".skops", ".pkl", ".joblib")


class Study:
    """Rounds of training and an expert's decisions, kept in a folder. Every change is saved at once.

    ``Study(folder)`` opens a study, or begins one in the output folder of ``whyso audit``; ``data`` says
    where that audit's table is, if it has moved. `create` begins one from a table.

    >>> import whyso
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> study = whyso.Study.create("diabetes", table, "target", expect={"s3": +1}, model="linear")
    >>> study.pending["verdict"].to_dict()
    {'s3': 'inconsistent'}
    >>> study.expect("s3", -1, note="HDL protects")
    >>> study.pending.empty
    True
    """

    def __init__(self, folder: str | os.PathLike[str], *, data: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder).resolve()
        if (self.folder / "study.json").is_file() and self.folder.name == start.HOME:
            self.folder = self.folder.parent
        if not (self.folder / start.HOME).is_dir():
            start.after_audit(Path(folder), None if data is None else Path(data))
        elif data is not None:
            raise InputError("data (--data) is for beginning a study. This one has its own copy of the rows.")
        self.records = Records(self.folder)
        for notice in self.records.notices():
            warnings.warn(notice, stacklevel=2)
        form = self.folder / start.FORM  # an audit's, which may have been filled in since
        untouched = all(entry["action"] == "wording" for entry in self.records.log.read())
        if self.records.origin.about["form"] and form.is_file() and untouched:
            self.expect(form)

    @classmethod
    def create(
        cls,
        folder: str | os.PathLike[str],
        data: Any,
        target: Any,
        *,
        expect: Any = None,
        classes: Any = None,
        model: str = "mlp",
        oversample: bool = False,
        search: bool = False,
        task: str | None = None,
        keep: Any = (),
        drop: Any = (),
        seed: int = 0,
        **reading: Unpack[Reading],
    ) -> "Study":
        """Begin a study, with the arguments of `whyso.audit` and of `configure`. Nothing is trained yet."""
        options = {"expect": expect, "classes": classes, "task": task, "keep": keep, "drop": drop}
        recipe = Recipe(model, bool(oversample), bool(search), whole("seed", seed, 0))
        start.begin(Path(folder), data, target, recipe, options | {"reading": reading})
        return cls(folder)

    def __repr__(self) -> str:
        return f"whyso.Study({str(self.folder)!r})"

    def _trained(self) -> list[rounds.Round]:
        if not self.records.rounds():
            self.retrain()
        return self.records.rounds()

    @property
    def audit(self) -> Audit:
        """The last round under today's expectations, for `whyso.plot`. The first is trained when needed."""
        return self.records.advised(self.records.ledger(), self._trained()[-1])

    @property
    def rounds(self) -> list[Audit]:
        """Each round as it was when it was trained."""
        return [one.audit for one in self.records.rounds()]

    @property
    def findings(self) -> pd.DataFrame:
        """Those of `audit`, the most urgent first, with ``question``, ``decision``, ``note``, ``pending``."""
        return self.records.ledger().annotated(self.audit)

    @property
    def pending(self) -> pd.DataFrame:
        """The findings that await a decision."""
        found = self.findings
        return found[found["pending"]]

    @property
    def outdated(self) -> bool:
        """Whether the decisions ask for a model that has not been trained yet."""
        return self.records.outdated(self.records.ledger(), self.records.rounds())

    @property
    def history(self) -> History:
        return history(self._trained(), self.records.ledger(), self.records.origin.about["exposed"])

    @property
    def model(self) -> Any:
        """The last round's scikit-learn Pipeline, which predicts from raw rows."""
        return self._trained()[-1].model()

    def _unfinished(self) -> Ledger:
        if (ledger := self.records.ledger()).finish:
            raise InputError(
                "This study is finished. Its held-out rows have given their score, so nothing may change."
            )
        return ledger

    @contextmanager
    def _changing(self) -> Iterator[tuple[Ledger, Callable[[Entry], None]]]:
        """Add entries to the log, if a model can still be trained after them."""
        records, new = self.records, list[Entry]()
        with records.log.adding() as add:
            yield self._unfinished(), new.append
            plan, number = records.ledger(*new).plan(records.features), len(records.rounds())
            if not plan["features"]:
                raise InputError("That would leave no feature to learn from.")
            rounds.recipe_of(plan, records.seed).check(records.data.target)
            for entry in new:
                add({"round": number} | entry)

    def decide(self, features: Any, decision: str, *, note: str = "") -> None:
        """``"remove"``, ``"keep"`` or ``"constrain"`` one feature or a list of them, from the next round on.

        A constrained feature can move the model's answer only in the expected direction.
        """
        with self._changing() as (ledger, add):
            for entry in entries.decided(self.records, ledger, features, decision, note):
                add(entry)

    def expect(self, feature: Any, direction: Any = None, *, note: str = "") -> None:
        """Set one feature's expectation to +1, -1, 0 or a category; or many, as ``expect`` of an audit does.

        The verdicts follow at once, without retraining. Of two categories without an order, name the one that
        should raise the outcome.
        """
        with self._changing() as (ledger, add):
            written = feature if direction is None else dict.fromkeys(as_list(feature), direction)
            for entry in entries.expected(self.records, ledger, written, note):
                add(entry)

    def undo(self, feature: Any = None, *, numbers: Any = None) -> None:
        """Take back the last decision or expectation: of all, or of one feature. Or those of these
        ``numbers`` in ``history.decisions``."""
        with self._changing() as (ledger, add):
            for entry in entries.undone(self.records, ledger, feature, numbers):
                add(entry)

    def configure(
        self, *, model: str | None = None, oversample: bool | None = None, search: bool | None = None
    ) -> None:
        """For the next rounds: the kind of model; whether the rarer classes are filled up with mixtures of
        their training rows; and whether many settings are tried rather than a few."""
        given = {"model": model, "oversample": oversample, "search": search}
        with self._changing() as (ledger, add):
            settings = {
                name: it if name == "model" else bool(it) for name, it in given.items() if it is not None
            }
            if ledger.settings | settings != ledger.settings:
                add({"action": "settings", "settings": settings})

    def describe(self, wording: Any) -> None:
        """Give features their questions' wording, from a mapping or a codebook's file."""
        texts = read_wording(wording, self.records.features)
        with self.records.log.adding() as add:
            if not texts.items() <= self.records.ledger().wording.items():
                add({"action": "wording", "wording": list(texts.items())})

    def _training(self) -> AbstractContextManager[None]:
        return locked(
            self.records.home / ".training.lock", 0, "A round of this study is being trained. Wait for it."
        )

    def retrain(self, watch: Watcher | None = None) -> Audit:
        """Run a round with the decisions so far, unless the last one has them all; and return `audit`.

        ``watch`` is called with what begins now and the share that is done.
        """
        records = self.records
        with self._training():
            ledger, done = self._unfinished(), records.rounds()
            if records.outdated(ledger, done):
                data, plan = replace(records.data, expected=ledger.expected), ledger.plan(records.features)
                folder, first = records.round_folder(len(done) + 1), next(iter(done), None)
                rounds.run(folder, data, plan, records.seed, first, watch)
        return self.audit

    def finish(self) -> History:
        """Score the last model and the first on the held-out rows. After this, nothing can be changed."""
        records = self.records
        self._trained()
        if not records.ledger().finish:
            with self._training(), self._changing() as (ledger, add):
                done = records.rounds()
                if records.outdated(ledger, done):
                    raise InputError("The last model does not have all decisions yet. Retrain, then finish.")
                final = rounds.final_scores(done, records.data, records.origin.held_out, records.seed)
                add({"action": "finish"} | final)
        return self.history

    def export(self, path: str | os.PathLike[str], *, round: int | None = None) -> None:
        """Write a round's model, by default the last, to a .skops, .pkl or .joblib file."""
        if (suffix := Path(path).suffix.lower()) not in _EXPORTS:
            raise unknown("kind of model file", suffix, _EXPORTS)
        done = self._trained()
        if round is None and self.outdated:
            raise InputError("The last model does not have all decisions yet. Retrain, or name a round.")
        if round is not None and whole("round", round, 1) > len(done):
            raise InputError(f"There is no round {round}. The last is {len(done)}.")
        chosen = done[(round or 0) - 1]
        with replacing(path) as draft:
            if suffix == ".skops":
                shutil.copyfile(chosen.model_path, draft)
            else:
                draft.write_bytes(pickle.dumps(chosen.model()))
