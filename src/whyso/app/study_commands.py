"""``whyso review`` and ``whyso study``. Their work is imported late, so that ``--help`` is instant."""

import sys
import threading
import warnings
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from whyso.app.options import Classes, Data, Drop, Expect, Keep, Overwrite, Seed, Target, Task
from whyso.app.reading_options import with_reading
from whyso.app.terminal import paragraph, print_findings, say
from whyso.core.errors import InputError
from whyso.core.files import check_free

if TYPE_CHECKING:
    from whyso.refine.study import Study

study = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Decide on findings and retrain, from a script."
)

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A study, or the output folder of an audit.")]
Note = Annotated[str, Option(metavar="TEXT", help="Your reason, for the record.")]
Wording = Annotated[Path | None, Option(metavar="FILE", help="A table of columns and their questions.")]
Oversample = Annotated[bool | None, Option(help="Even out the classes in the training rows.")]
Search = Annotated[bool | None, Option(help="Try many settings of the model. Slower.")]


def _open(folder: Path, data: Path | None = None) -> "Study":
    from whyso.refine.study import Study

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # told below, in plain form
        opened = Study(folder, data=data)
    for notice in opened.records.notices():
        say(f"Note: {notice}", sys.stderr)
    return opened


def _tell(opened: "Study") -> None:
    pending, history = opened.pending, opened.history
    count = history.rounds["features"].iloc[-1]
    paragraph(f"Round {len(history.rounds)}, with {count:,} features. {history.conclusion}")
    say(f"\nFindings that await a decision: {len(pending) or 'none'}")
    print_findings(pending, "(--out writes them all)")
    if opened.outdated:
        say("\nThe last model does not have all decisions yet. Retrain.")


def review(
    folder: Folder,
    wording: Wording = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="The audit's table, if it has moved.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 0,
    browser: Annotated[bool, Option(help="Open the page, if this runs in a terminal.")] = True,
) -> None:
    """Decide on findings and retrain, in the browser."""
    from whyso.app.review.server import serve
    from whyso.app.review.session import Session

    def ready(address: str) -> None:
        say(f"The review page is at\n\n  {address}\n")
        say("It works on this computer only. Every decision is saved at once. Ctrl-C stops it.")
        sys.stdout.flush()
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    opened = _open(folder, data)
    if wording:
        opened.describe(wording)
    serve(Session(opened), port, ready)


@study.command()
@with_reading
def start(
    data: Data,
    target: Target,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the study is kept.")],
    expect: Expect = None,
    classes: Classes = None,
    model: Annotated[str, Option(metavar="KIND", help="mlp, boosting, forest or linear.")] = "mlp",
    oversample: Oversample = False,
    search: Search = False,
    task: Task = None,
    keep: Keep = None,
    drop: Drop = None,
    wording: Wording = None,
    seed: Seed = 0,
    *,
    reading: dict[str, Any],
) -> None:
    """Begin a study of a table, and train its first round."""
    options = {name: value for name, value in locals().items() if name not in ("out", "wording", "reading")}
    from whyso.refine.study import Study

    opened = Study.create(out, **options, **reading)
    if wording:
        opened.describe(wording)
    _tell(opened)


@study.command()
def status(
    folder: Folder,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write all findings, as CSV or Parquet.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show the score, and the findings that await a decision."""
    from whyso.tables.write import write_table

    if out:
        check_free(out, overwrite, [])
    _tell(opened := _open(folder))
    if out:
        write_table(opened.findings.reset_index(), out)


@study.command()
def decide(
    folder: Folder,
    decision: Annotated[str, Argument(metavar="DECISION", help="remove, keep or constrain.")],
    features: Annotated[list[str] | None, Argument(metavar="[FEATURE]...")] = None,
    verdict: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="All that await a decision with this verdict; may repeat."),
    ] = None,
    note: Note = "",
) -> None:
    """Remove, keep or constrain features."""
    from whyso.refine.sentences import MEANINGS
    from whyso.tables.spelling import match

    if not (features or verdict):
        raise InputError("Name the features, or give --verdict.")
    opened, verdicts = _open(folder), [match("verdict", one, MEANINGS) for one in verdict or ()]
    pending = opened.pending["verdict"]
    names = [*(features or ()), *pending.index[pending.isin(verdicts)]]
    opened.decide(names, decision, note=note)
    paragraph(
        f"Saved: {decision} {', '.join(map(str, names))}." if names else "No such finding awaits a decision."
    )


@study.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a direction
def expect(
    folder: Folder,
    feature: Annotated[str, Argument(metavar="FEATURE|FILE")],
    direction: Annotated[
        str | None, Argument(metavar="[DIRECTION]", help="up, down, 0, or a category.")
    ] = None,
    note: Note = "",
) -> None:
    """Set one expectation, or those of a file."""
    _open(folder).expect(feature, direction, note=note)
    say("Saved.")


@study.command()
def undo(folder: Folder, feature: Annotated[str | None, Argument(metavar="[FEATURE]")] = None) -> None:
    """Take back the last decision or expectation: of all, or of one feature."""
    _open(folder).undo(feature)
    say("Undone.")


@study.command()
def retrain(
    folder: Folder,
    model: Annotated[str | None, Option(metavar="KIND", help="mlp, boosting, forest or linear.")] = None,
    oversample: Oversample = None,
    search: Search = None,
) -> None:
    """Run a round with the decisions so far. The options hold for later rounds too."""
    opened = _open(folder)
    opened.configure(model=model, oversample=oversample, search=search)
    opened.retrain()
    _tell(opened)


@study.command()
def finish(folder: Folder) -> None:
    """Score the model on the held-out rows. Nothing can be changed afterwards."""
    paragraph(_open(folder).finish().conclusion)


@study.command()
def export(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="A .skops, .pkl or .joblib file.")],
    round: Annotated[int | None, Option(metavar="N", help="By default the last.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the model as a scikit-learn Pipeline that needs no whyso."""
    check_free(out, overwrite, [])
    _open(folder).export(out, round=round)
    say(f"Written: {out}")


@study.command()
def report(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="An .html file.")],
    overwrite: Overwrite = False,
) -> None:
    """Write the rounds, the decisions and the last model's findings as one page."""
    from whyso.app.report import report

    check_free(out, overwrite, [])
    report(_open(folder), out)
    say(f"Written: {out}")
