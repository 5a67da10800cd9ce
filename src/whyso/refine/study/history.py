"""The rounds side by side, and whether refining helped."""

from typing import Any

import pandas as pd

from whyso.core.results import History
from whyso.core.words import number, series
from whyso.refine.study.ledger import Ledger
from whyso.refine.study.rounds import Round

_ENDS = ("", "_lower", "_upper")


def history(rounds: list[Round], ledger: Ledger, exposed: bool) -> History:
    """``exposed`` says that the findings of an audit have seen the held-out rows."""
    first, last = rounds[0], rounds[-1]
    index = pd.RangeIndex(1, len(rounds) + 1, name="round")
    rows = []
    for one in rounds:
        score, count = one.audit.scores.iloc[0], len(one.plan["features"])
        rows.append(
            {"features": count, "removed": one.audit.columns["used"].sum() - count}
            | {"constrained": len(one.plan["constraints"]), "model": one.plan["model"]}
            | {f"score{end}": score[f"model{end}"] for end in _ENDS}
            | {f"change{end}": score[f"change{end}"] for end in _ENDS}
        )
    tables = [table["recall"] for one in rounds if (table := one.audit.by_class) is not None]
    final = None
    if ledger.finish:
        final = pd.DataFrame.from_dict(ledger.finish["scores"], orient="index").rename_axis("measure")
        where = f"on the {ledger.finish['rows']:,} held-out rows"
        caveat = " The audit of your own model had seen these rows, so they may flatter." * exposed
    else:
        where = "in cross-validation"
        caveat = " This is exploratory, since the same rows led to the decisions."
    if leaks := series(name for name in first.audit.leaks if name not in last.plan["features"]):
        caveat += f" The first score is no fair mark: that model used {leaks}, which gave the target away."
    return History(
        target=first.audit.target,
        measure=str(first.audit.scores.index[0]),
        rounds=pd.DataFrame(rows, index),
        recall=pd.DataFrame(tables).set_axis(index) if tables else None,
        decisions=ledger.to_frame(),
        conclusion=_conclusion(last.audit.scores if final is None else final, len(rounds), where) + caveat,
        final=final,
    )


def shown_score(measure: Any, value: float, change: bool = False) -> str:
    """A score, or a difference of two in which more is better."""
    if "accuracy" in measure:
        return f"{100 * value:+z.1f}" if change else f"{value:.1%}"
    sign = "+" if change and value > 0 else ""
    return sign + number(value) if measure == "mean absolute error" else f"{value:{'+' * change}z.3f}"


def score_rows(scores: pd.DataFrame) -> list[dict[str, Any]]:
    """By measure, each part as the texts of its value and of its interval."""
    parts = [part for part in scores if not part.endswith(("_lower", "_upper"))]

    def texts(row: pd.Series, part: str) -> list[str]:
        change = part in ("gain", "change")
        value, low, high = (shown_score(row.name, row[part + end], change) for end in _ENDS)
        unit = " points" * (change and "accuracy" in str(row.name))
        return [value + unit, f"{low} to {high}" * (low != high)]

    return [{"measure": name} | {part: texts(row, part) for part in parts} for name, row in scores.iterrows()]


def _conclusion(scores: pd.DataFrame, rounds: int, where: str) -> str:
    """Any measure can show harm. Only the first can show a gain: the best of several would flatter."""
    worse = scores[scores["change_upper"] < 0]
    row = (worse if len(worse) else scores).iloc[0]
    after, before = (shown_score(row.name, row[part]) for part in ("model", "first"))
    if rounds == 1:
        low, high = (shown_score(row.name, row[f"model{end}"]) for end in _ENDS[1:])
        return f"The first model's {row.name} is {after} {where} (95% interval {low} to {high})."
    if len(worse):
        lead = "Refining made the model worse"
    elif row["change_lower"] > 0:
        lead = "Refining made the model better"
    else:
        lead = "Refining made no clear difference"
    low, high = (shown_score(row.name, row[f"change{end}"], True) for end in _ENDS[1:])
    unit = " points" * ("accuracy" in str(row.name))
    return (
        f"{lead}: its {row.name} went from {before} to {after} {where} "
        f"(95% interval of the gain: {low} to {high}{unit})."
    )
