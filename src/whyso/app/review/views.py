"""A study as the JSON that the page draws. A feature's ``id`` is its position among all the study's."""

import json
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.results import Audit, Curve
from whyso.core.results.base import Z95
from whyso.core.words import shown
from whyso.plots import heatmaps
from whyso.refine.study.history import history, score_rows
from whyso.refine.study.ledger import Ledger
from whyso.refine.study.records import Records
from whyso.refine.train import KINDS, can_constrain

_MOST_CATEGORIES = 12


def _json_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """With null for NaN, which JSON lacks."""
    return json.loads(frame.to_json(orient="records", double_precision=6))


def state(records: Records) -> dict[str, Any]:
    """All that a decision can change."""
    ledger, rounds, data = records.ledger(), records.rounds(), records.data
    ids = {name: j for j, name in enumerate(records.features)}
    features, wording = {}, records.wording(ledger)
    for name in ids:
        role, entry = data.roles[name], ledger.latest.get(name, {})
        features[name] = {
            "id": ids[name],
            "name": str(name),
            "question": wording[name],
            "ordered": role.has_order,
            "higher": _higher(role.kind, role.order),
            "expected": ledger.expected[name],
            "decision": entry.get("action", ""),
            "note": entry.get("note", ""),
            "entry": entry.get("number"),
            "verdict": entry.get("verdict", ""),
            "leak": any(name in one.audit.leaks for one in rounds),
            "present": False,
        }
    view = {
        "version": version(ledger, len(rounds)),
        "target": str(data.target.name),
        "outcome": data.target.outcome,
        "classify": data.target.classes is not None,
        "rows": len(data),
        "heldOut": len(records.origin.held_out),
        "round": len(rounds),
        "outdated": records.outdated(ledger, rounds),
        "finished": ledger.finish is not None,
        "settings": ledger.settings,
        "kinds": KINDS,
        "canConstrain": can_constrain(ledger.settings["model"], data.target),
        "notes": data.notes,
    }
    if not rounds:
        return view | {"features": list(features.values())}
    audit = records.judged(ledger, rounds[-1])
    found = ledger.annotated(audit).assign(hue=heatmaps.hues(audit), leak=pd.Series(audit.leaks, dtype=float))
    rows = dict(zip(found.index, _json_rows(found), strict=True))
    ranked = [features.pop(name) | row | {"present": True} for name, row in rows.items()]
    past = history(rounds, ledger, records.origin.about["exposed"])
    decisions = past.decisions.assign(feature=past.decisions["feature"].map(ids))
    return view | {
        "features": [*ranked, *features.values()],
        "weak": not (audit.scores["gain_lower"] > 0).any(),
        "history": {
            "measure": past.measure,
            "conclusion": past.conclusion,
            "rounds": _json_rows(past.rounds.reset_index()),
            "recall": []
            if past.recall is None
            else [[str(name), it.tolist()] for name, it in past.recall.fillna(0).items()],
            "decisions": _json_rows(decisions.reset_index()),
            "final": None if past.final is None else score_rows(past.final),
        },
    }


def version(ledger: Ledger, rounds: int) -> int:
    """Grows with every change, by whichever tab or program."""
    return ledger.length + rounds


def _higher(kind: str, order: list[Any] | None) -> str:
    if order and len(order) == 2:
        return f"“{shown(order[1])}” rather than “{shown(order[0])}”"
    if order:
        return f"Answers nearer “{shown(order[-1])}”"
    return "Later dates" if kind == "date" else "Higher values"


def pictures(records: Records, audit: Audit) -> dict[str, Any]:
    """What is fixed once a round is trained."""
    ids = {name: j for j, name in enumerate(records.features)}
    output = audit.ale.outputs.index(audit.output)
    mean = float(records.data.target.level.mean())

    def shares(frame: pd.DataFrame) -> dict[str, Any]:
        cells = (frame.to_numpy() / (frame.to_numpy().max() or 1)).round(2).tolist()
        return {
            "columns": list(map(str, frame)),
            "cells": dict(zip(map(ids.get, frame.index), cells, strict=True)),
        }

    def curves(some: list[Curve], output: int, level: float) -> dict[int, Any]:
        roles = records.data.roles
        return {ids[it.feature]: _curve(it, roles[it.feature].has_order, output, level) for it in some}

    by_class = audit.by_class
    return {
        "mean": mean,
        "model": curves(audit.ale.curves, output, mean),
        "data": curves(audit.profiles, 0, 0.0),
        "classes": shares(heatmaps.impact_by_class(audit)),
        "methods": shares(heatmaps.impact_by_method(audit)),
        "rows": shares(heatmaps.impact_by_row(audit)),
        "scores": score_rows(audit.scores),
        "confusion": None if audit.confusion is None else audit.confusion.to_numpy().tolist(),
        "byClass": None if by_class is None else _json_rows(by_class.assign(name=by_class.index.map(str))),
    }


def _curve(curve: Curve, ordered: bool, output: int, level: float) -> dict[str, Any]:
    points = np.arange(len(curve.grid))
    if not ordered:
        points = np.argsort(-curve.counts, kind="stable")[:_MOST_CATEGORIES]
    return {
        "joined": ordered,
        "labels": [shown(value) for value in curve.grid[points]],
        "values": (curve.values[points, output] + level).tolist(),
        "reach": (Z95 * np.nan_to_num(curve.stderr[points, output])).tolist(),
    }
