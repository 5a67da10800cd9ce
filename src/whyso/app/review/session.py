"""What the page asks of a study, and the one slow job that may be running."""

import tempfile
import threading
import traceback
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from whyso.app.report import report
from whyso.app.review import views
from whyso.core.errors import InputError, WhysoError
from whyso.core.settings import configure
from whyso.refine.study import Study
from whyso.refine.study.entries import Shown
from whyso.tables.write import write_table

FILES = ("report.html", "model.skops", "first_model.skops", "findings.csv")


class Session:
    def __init__(self, study: Study) -> None:
        self.study, self.records = study, study.records
        self.job: tuple[str, float] | None = None
        self.failure = ""
        self._busy = threading.Lock()
        self._state = lru_cache(1)(lambda version: views.state(self.records))
        self._pictures = lru_cache(1)(lambda one: views.pictures(self.records, one.audit))

    def pulse(self) -> dict[str, Any]:
        job = self.job  # before the version, so that a job never seems to have ended without its round
        version = views.version(self.records.ledger(), len(self.records.rounds()))
        return {"version": version, "job": job, "failure": self.failure, "notices": self.records.notices()}

    def state(self) -> dict[str, Any]:
        pulse = self.pulse()
        return pulse | self._state(pulse["version"])

    def pictures(self, number: int) -> dict[str, Any]:
        if not 0 < number <= len(rounds := self.records.rounds()):
            raise InputError(f"There is no round {number}.")
        return self._pictures(rounds[number - 1])

    def warm(self) -> None:
        """Do now what would make the next request slow."""
        if number := self.state()["round"]:
            self.pictures(number)

    def act(self, action: str, given: Any) -> dict[str, Any]:
        match action, given:
            case "decide", {"features": list(ids), "decision": str(decision), "note": str(note)}:
                self.study.decide(self._names(ids), decision, note=note)
            case "expect", {"features": list(ids), "direction": int(direction), "note": str(note)}:
                self.study.expect(dict.fromkeys(self._names(ids), Shown(direction)), note=note)
            case "undo", {"numbers": list(numbers)}:
                self.study.undo(numbers=numbers)
            case "configure", {"model": str(model), "oversample": bool(oversample), "search": bool(search)}:
                self.study.configure(model=model, oversample=oversample, search=search)
            case "retrain", _:
                self.retrain()
            case "finish", _:
                self._start("Scoring the model on the held-out rows", self.study.finish)
            case _:
                raise InputError("The request was not understood. Reload the page.")
        return self.state()

    def _names(self, ids: list[Any]) -> list[Any]:
        if not all(type(one) is int and 0 <= one < len(self.records.features) for one in ids):
            raise InputError("There is no such feature. Reload the page.")
        return [self.records.features[one] for one in ids]

    def retrain(self) -> None:
        self._start("Preparing the rows", lambda: self.study.retrain(self._watch))

    def _watch(self, label: str, share: float) -> None:
        self.job = label, share

    def _start(self, label: str, work: Callable[[], Any]) -> None:
        if not self._busy.acquire(blocking=False):
            raise InputError("The model is being trained. Wait until that has ended.")
        self.job, self.failure = (label, 0.0), ""

        def run() -> None:
            try:
                with configure(progress=False):
                    work()
                self.warm()
            except WhysoError as error:
                self.failure = str(error)
            except Exception as error:
                traceback.print_exc()
                self.failure = f"That failed, and your decisions are safe ({type(error).__name__}: {error})."
            finally:
                self.job = None
                self._busy.release()

        threading.Thread(target=run, daemon=True).start()

    def file(self, name: str) -> bytes:
        """One of `FILES`."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            if path.suffix == ".skops":
                self.study.export(path, round=1 if name.startswith("first") else None)
            elif name == "report.html":
                report(self.study, path)
            else:
                write_table(self.study.findings.reset_index(), path)
            return path.read_bytes()
