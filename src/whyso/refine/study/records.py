"""A study as it stands on the disk now, whoever else has it open."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from whyso.core.results import Audit
from whyso.refine.advice import advice
from whyso.refine.disk import fingerprint
from whyso.refine.findings import findings
from whyso.refine.study.ledger import Ledger
from whyso.refine.study.log import Log
from whyso.refine.study.origin import Origin, find
from whyso.refine.study.rounds import Round
from whyso.refine.study.start import HOME


@lru_cache(8)
def _fingerprint(path: Path, size: int, modified: int) -> str:
    """``size`` and ``modified`` are the cache's key: a file is read again only once they change."""
    return fingerprint(path)


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, folder / HOME
        self.origin, self.log = Origin(self.home), Log(self.home)
        self.data, self.seed = self.origin.working, self.origin.about["seed"]
        self.features: list[Any] = self.data.X.columns.tolist()
        self._rounds: dict[int, Round] = {}
        self._judged = lru_cache(2)(self._judge)

    def ledger(self, *more: dict[str, Any]) -> Ledger:
        """As it is, or as it would be with ``more`` entries."""
        entries = [*self.log.read(), *({"number": 0} | entry for entry in more)]
        return Ledger(entries, self.data.expected, self.origin.about["settings"])

    def round_folder(self, number: int) -> Path:
        return self.home / "rounds" / str(number)

    def rounds(self) -> list[Round]:
        found: list[Round] = []
        while (folder := self.round_folder(len(found) + 1)).is_dir():
            found.append(self._rounds.setdefault(len(found), Round(folder)))
        return found

    def outdated(self, ledger: Ledger, rounds: list[Round]) -> bool:
        return not rounds or rounds[-1].plan != ledger.plan(self.features)

    def judged(self, ledger: Ledger, one: Round) -> Audit:
        """A round's audit under the expectations and the wording of today."""
        audit = self._judged(one, tuple(ledger.expected.items()), tuple(self.wording(ledger)))
        return replace(audit, findings=audit.findings.copy(), notes=[*self.notices(), *audit.notes])

    def _judge(self, one: Round, expected: tuple[tuple[Any, int], ...], wording: tuple[str, ...]) -> Audit:
        audit = one.audit
        assert audit.evidence is not None
        columns = audit.columns.assign(wording=list(wording))
        found = findings(audit.evidence, dict(expected), audit.outcome, audit.ale.scale, columns["wording"])
        return replace(audit, findings=found, columns=columns)

    def advised(self, ledger: Ledger, one: Round) -> Audit:
        """`judged`, with advice only on the findings that still await a decision."""
        audit = self.judged(ledger, one)
        pending = ledger.annotated(audit)["pending"]
        found = audit.findings.assign(verdict=audit.findings["verdict"].where(pending, ""))
        leaks = {name: share for name, share in audit.leaks.items() if pending[name]}
        steps = advice(found, audit.scores, leaks, [], self.data.target, held_out=True, in_study=True)
        return replace(audit, advice=steps)

    def wording(self, ledger: Ledger) -> pd.Series:
        own = self.data.columns["wording"]
        return pd.Series([ledger.wording.get(name, text) for name, text in own.items()], own.index)

    def notices(self) -> list[str]:
        about, found = self.origin.about, []
        if about["source"] and (path := find(about["source"], self.folder)) and os.access(path, os.R_OK):
            status = path.stat()
            if _fingerprint(path, status.st_size, status.st_mtime_ns) != about["source"]["sha256"]:
                found.append(
                    f"{path.name} has changed since this study began. The study goes on with its own copy of "
                    "the rows as they were. To use the new ones, begin a study in another folder."
                )
        if about["exposed"]:
            found.append("The audit was of your own model. This study trains and refines a new one.")
        return found
