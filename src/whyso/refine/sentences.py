"""A finding in one plain sentence. A ``case`` is a feature's row of evidence, with its signs."""

from typing import Any

from whyso.core.words import amount

NEGLIGIBLE_CORRELATION = 0.1
MEANINGS = {
    "consistent": "The effect has the direction that you expected.",
    "inconsistent": "The data themselves run against your expectation.",
    "confounded": "Alone it runs against your expectation; with the other features held fixed it agrees.",
    "model-only": "The model runs against your expectation, and the data do not.",
    "non-monotone": "The effect both rises and falls.",
    "increasing": "Higher values raise the model's answer or, if it hardly uses them, the outcome.",
    "decreasing": "Higher values lower the model's answer or, if it hardly uses them, the outcome.",
    "varies": "It matters, but in no one direction: its categories have no order, or it acts through others.",
    "irrelevant": "Any effect is too small to matter.",
    "undecided": "There is too little evidence to say.",
}


def quoted(question: str) -> str:
    return f"“{question[:69]}…”" if len(question) > 70 else f"“{question.rstrip('.')}”"


def sentence(verdict: str, case: Any, outcome: str, scale: str) -> str:
    data, model = _about_data(case, outcome), _about_model(case, verdict, scale)
    match verdict:
        case "irrelevant":
            return "The data show next to no link, and the model hardly uses it."
        case "inconsistent":
            return f"Against your expectation, {data}; {model}."
        case "confounded":
            return (
                f"Taken alone, {data}, but with the other features held fixed it points the way you expected "
                f"({case.adjusted:+.2f}){case.overlaps and f'; it overlaps with {case.overlaps}'}."
            )
        case "model-only":
            cause = case.overlaps and f"; its overlap with {case.overlaps} may explain this"
            return f"Against your expectation, {model}, although {'in the data ' * case.linked}{data}{cause}."
        case "undecided":
            return f"There is too little evidence to say: {data}, and {model}."
        case "consistent":
            return (
                f"As you expected, {data}; {model}." if case.linked else f"As you expected, {model}; {data}."
            )
    if not (case.linked or case.data_turns):
        return f"{model[0].upper()}{model[1:]}; {data}."
    return f"In the data {data}{', but' if case.data_sign * case.model_sign < 0 else ';'} {model}."


def _about_data(case: Any, outcome: str) -> str:
    if case.data_turns and abs(case.correlation) < NEGLIGIBLE_CORRELATION:
        return f"{outcome} both rises and falls along it"
    if not case.linked:
        return "it has no clear link when taken alone"
    if case.kind in ("category", "aside"):
        return f"{outcome} differs between its categories"
    outcome = outcome.removeprefix("the ")
    values = "late dates go" if case.kind == "date" else "higher values go"
    way, size = "higher" if case.data_sign > 0 else "lower", f"{case.correlation:+.2f}"
    if case.kind == "pair" and not case.expected:
        level = case.high if case.data_sign > 0 else case.low
        return f"“{level}” goes with a higher {outcome} (correlation {abs(case.correlation):.2f})"
    turns = ", though it both rises and falls" * case.data_turns
    subject = f"“{case.high}” goes" if case.high else values
    return f"{subject} with a {way} {outcome} (correlation {size}){turns}"


def _about_model(case: Any, verdict: str, scale: str) -> str:
    if not case.used:
        elsewhere = "the model uses it only together with other features, or for other classes"
        return elsewhere if case.active and case.helps else "the model hardly uses it"
    if not case.highest:
        return "the model uses it"
    size = amount(abs(case.effect), scale)
    if case.high or case.kind == "category":
        return f"the model's answer is {size} higher for “{case.highest}” than for “{case.lowest}”"
    if (verdict == "non-monotone" and case.model_turns) or not case.model_sign:
        return f"the model's answer is highest at {case.highest} and lowest at {case.lowest}"
    values = "late dates" if case.kind == "date" else "high values"
    return f"the model's answer is {size} {'higher' if case.effect > 0 else 'lower'} for {values}"
