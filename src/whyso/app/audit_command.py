"""``whyso audit``"""

import shlex
from pathlib import Path
from typing import Any

from whyso.app.model_files import load_model
from whyso.app.report import report
from whyso.app.terminal import paragraph, print_findings, readings, say
from whyso.core.errors import InputError, unknown
from whyso.core.files import check_free
from whyso.core.results import Audit
from whyso.refine.audit import audit
from whyso.refine.study import start
from whyso.refine.train import KINDS
from whyso.tables.expectations import template
from whyso.tables.options import checked
from whyso.tables.write import write_table


def run(
    *,
    data: Path,
    out: Path,
    model: Any,
    allow_pickle: bool,
    trust: list[str] | None,
    overwrite: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    page, findings, blank = out / "report.html", out / "findings.csv", out / start.FORM
    for path in (page, findings, out / start.AUDIT):
        check_free(path, overwrite, [data, options["expect"]])
    if model not in KINDS:
        if not Path(model).suffix and not Path(model).exists():
            raise unknown("kind of model", model, KINDS)
        model = load_model(Path(model), allow_pickle=allow_pickle, trust=trust)
    elif allow_pickle or trust:
        raise InputError("--allow-pickle and --trust are for a model file.")
    result = audit(data, model=model, **options, **reading)

    report(result, page)
    write_table(result.findings.reset_index(), findings)
    asked = {name: value for name, value in options.items() if name not in ("held_out", "alternatives")}
    asked["reading"] = checked(reading)
    start.note_audit(out, data, model if isinstance(model, str) else None, asked)
    _print(result)
    say(f"Findings: {findings}")
    if options["expect"] is None:
        if not blank.exists():  # it may hold the expert's answers already
            write_table(template(result.columns, result.outcome), blank)
        say(f"To fill in: {blank}")
    if (out / start.HOME).exists():
        paragraph(f"{out} also holds a study that began earlier. This audit does not change it.")
    say(f"To decide and retrain: {shlex.join(['whyso', 'review', str(out)])}")
    say(f"Report: {page}")


def _print(result: Audit) -> None:
    name, score = result.scores.index[0], result.scores.iloc[0]
    paragraph(
        f"Audited {result.model_name} for {result.target}. On {result.rows['scored']:,} "
        f"{'held-out' if result.held_out else 'in-sample'} rows its {name} is {score['model']:z.2f} (95%: "
        f"{score['model_lower']:z.2f} to {score['model_upper']:z.2f}), against "
        f"{score['baseline']:z.2f} for a trivial guess."
    )
    for note in result.notes:
        paragraph(note)
    used = result.columns[result.columns["used"]]
    kinds = used["read as"].str.replace(r"^numbers, \d+ different$", "numbers", regex=True)
    readings((kinds + used["remarks"].map(lambda text: text and f"; {text}")).items())
    say("\nWhat to do")
    for i, step in enumerate(result.advice, 1):
        paragraph(step, f"  {i}. ")
    say(f"\nFindings on {result.outcome}")
    print_findings(result.by_urgency, "features in the report")
    if others := result.alternatives:
        say("\nOther rules")
        paragraph(others.summary(), "  ")
        for rule, row in others.to_frame().iterrows():
            paragraph(f"{others.measure} {row['score']:z.2f}, from {row['features']}", f"  {rule}. ")
    say()
