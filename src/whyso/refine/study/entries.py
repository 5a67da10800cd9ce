"""What a user asks of a study, checked and put as entries of its log."""

from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.errors import InputError, listing
from whyso.refine.study.ledger import DECISIONS, Ledger
from whyso.refine.study.log import Entry
from whyso.refine.study.records import Records
from whyso.tables.expectations import read_expectations, resolve
from whyso.tables.options import as_list
from whyso.tables.spelling import match

MOST_NOTE = 10_000


class Shown(int):
    """A direction along the order in which the user has been shown a feature's two categories."""


def _about(records: Records, ledger: Ledger, names: list[Any], note: str) -> list[Entry]:
    """Each entry records the verdict that it answers."""
    if not isinstance(note, str) or len(note) > MOST_NOTE:
        raise InputError(f"A note must be text of at most {MOST_NOTE:,} characters.")
    rounds = records.rounds()
    verdicts = records.judged(ledger, rounds[-1]).findings["verdict"].to_dict() if rounds else {}
    return [{"feature": name, "verdict": verdicts.get(name, ""), "note": note} for name in names]


def _named(records: Records, ledger: Ledger, typed: list[Any]) -> list[Any]:
    questions = {text: name for name, text in records.wording(ledger).items() if text}
    return list(dict.fromkeys(match("feature", one, records.features, questions) for one in typed))


def decided(records: Records, ledger: Ledger, features: Any, decision: str, note: str) -> list[Entry]:
    action = match("decision", decision, DECISIONS)
    names = _named(records, ledger, as_list(features))
    entries = [{"action": action} | entry for entry in _about(records, ledger, names, note)]
    if action != "constrain":
        return entries
    if free := [name for name in names if not ledger.expected[name]]:
        raise InputError(f"There is no expected direction to hold {listing(free)} to. Set one first.")
    return [entry | {"direction": ledger.expected[entry["feature"]]} for entry in entries]


def expected(records: Records, ledger: Ledger, expect: Any, note: str) -> list[Entry]:
    """``*`` stands for the features with an order that have no expectation yet."""
    if np.isscalar(expect) and expect in records.features:
        raise InputError(f"Give the direction of {expect!r}: +1, -1 or 0.")
    data, written = records.data, read_expectations(expect)
    wording = records.wording(ledger)
    roles = {name: replace(role, wording=wording[name]) for name, role in data.roles.items()}
    # `resolve` leaves out a 0, so a feature with an expectation of its own is told by not following *.
    own = [pair for pair in written if pair[0] != "*"]
    up, down = (resolve([*own, ("*", rest)], data.X, roles)[0] for rest in (1, -1))
    given, new = resolve(written, data.X, roles)[0], {}
    # The study's own order of two categories is only the alphabet's, so one of them must be named.
    unordered = {name: replace(roles[name], kind="category", order=None) for name in data.pairs}
    typed = [pair for pair in own if not isinstance(pair[1], Shown)]
    for name, role in resolve(typed, data.X, roles | unordered)[1].items():
        if name in unordered and role.order:
            given[name] = 1 if role.order == roles[name].order else -1
    for name in (name for name in records.features if roles[name].has_order):
        named = up.get(name) == down.get(name)
        open_to_star = not ledger.expected[name] and name not in data.pairs
        if named or open_to_star:
            new[name] = given.get(name, 0)
    changed = [name for name, direction in new.items() if direction != ledger.expected[name]]
    entries = _about(records, ledger, changed, note)
    return [{"action": "expect", "direction": new[entry["feature"]]} | entry for entry in entries]


def undone(records: Records, ledger: Ledger, feature: Any, numbers: Any) -> list[Entry]:
    standing = ledger.standing
    if feature is not None:
        (name,) = _named(records, ledger, [feature])
        standing = [entry for entry in standing if entry["feature"] == name]
    known = [entry["number"] for entry in standing]
    if not known:
        raise InputError(f"There is nothing to undo{'' if feature is None else f' for {feature!r}'}.")
    numbers = known[-1:] if numbers is None else as_list(numbers)
    if gone := [number for number in numbers if number not in known]:
        raise InputError(f"Decision {listing(gone)} does not stand: it may have been undone already.")
    return [{"action": "undo", "undoes": number} for number in numbers]
