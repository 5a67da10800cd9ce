"""What a study's log amounts to: the decisions that stand, and the model that they ask for."""

from collections import defaultdict
from typing import Any

import pandas as pd

from whyso.core.results import Audit
from whyso.refine.study.log import Entry

DECISIONS = ("remove", "keep", "constrain")


class Ledger:
    def __init__(self, entries: list[Entry], expected: dict[Any, int], settings: dict[str, Any]) -> None:
        """``expected`` and ``settings`` are those that the study began with."""
        undone = {entry["undoes"] for entry in entries if entry["action"] == "undo"}
        self.length, self.expected, self.settings = len(entries), dict(expected), dict(settings)
        self.wording: dict[Any, str] = {}
        self.finish: Entry | None = None
        self.standing: list[Entry] = []
        """The decisions and corrected expectations that have not been undone, oldest first."""
        for entry in (entry for entry in entries if entry["number"] not in undone):
            match entry["action"]:
                case "settings":
                    self.settings |= entry["settings"]
                case "wording":
                    self.wording |= dict(entry["wording"])
                case "finish":
                    self.finish = entry
                case "expect":
                    self.expected[entry["feature"]] = entry["direction"]
            if "feature" in entry:
                self.standing.append(entry)
        self.latest: dict[Any, Entry] = {}
        """Each feature's decision. A constraint lapses when the expectation that it enforced is changed."""
        self._kept: dict[Any, set[str]] = defaultdict(set)
        for entry in self.standing:
            name, action = entry["feature"], entry["action"]
            if action in DECISIONS and (
                action != "constrain" or entry["direction"] == self.expected.get(name)
            ):
                self.latest[name] = entry
            if action == "keep":
                self._kept[name].add(entry["verdict"])

    def having(self, action: str) -> list[Any]:
        return [name for name, entry in self.latest.items() if entry["action"] == action]

    def plan(self, features: list[Any]) -> dict[str, Any]:
        """All that decides which model a round trains."""
        removed, held = set(self.having("remove")), set(self.having("constrain"))
        return self.settings | {
            "features": [name for name in features if name not in removed],
            "constraints": [[name, self.expected[name]] for name in features if name in held],
        }

    def annotated(self, audit: Audit) -> pd.DataFrame:
        """The findings with their decisions, those that most need one first."""
        found, rows = audit.by_urgency, []
        flagged = audit.anomalous[found.index] | (found["verdict"] == "irrelevant")
        for name, verdict, flag in zip(found.index, found["verdict"], flagged, strict=True):
            entry = self.latest.get(name, {"action": "", "note": ""})
            # Keeping a feature answers one verdict. Another verdict is a new question.
            settled = verdict in self._kept[name] if entry["action"] == "keep" else bool(entry["action"])
            rows.append((entry["action"], entry["note"], flag and not settled))
        decided = pd.DataFrame(rows, found.index, ["decision", "note", "pending"])
        question = audit.columns["wording"].reindex(found.index).rename("question")
        flagged_first = (~flagged).to_numpy().argsort(kind="stable")
        return pd.concat([found, question, decided], axis=1).iloc[flagged_first]

    def to_frame(self) -> pd.DataFrame:
        columns = ["number", "time", "round", "feature", "verdict", "action", "direction", "note"]
        frame = pd.DataFrame(self.standing, columns=columns).set_index("number")
        return frame.assign(direction=frame["direction"].fillna(0).astype(int))
