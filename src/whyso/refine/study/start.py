"""Beginning a study: from a table, or from the folder that an audit wrote."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from whyso.core.errors import InputError
from whyso.core.files import failing, replacing
from whyso.refine.dataset import Dataset
from whyso.refine.disk import FORMAT, as_json, fingerprint, locked, read_json
from whyso.refine.prepare import prepare
from whyso.refine.study import origin
from whyso.refine.train import Recipe
from whyso.tables.expectations import read_expectations

HOME, AUDIT, FORM = "study", "audit.json", "expectations.csv"


def begin(
    folder: Path,
    table: Any,
    target: Any,
    recipe: Recipe,
    options: dict[str, Any],
    *,
    exposed: bool = False,
    form: bool = False,
) -> None:
    """``options`` are those of `prepare`. docs/study-format.md explains ``exposed`` and ``form``."""
    home = folder / HOME
    taken = f"{home} exists already. Open it with Study or `whyso review`, or choose another folder."
    if home.exists():
        raise InputError(taken)
    source = origin.source_of(Path(table), folder) if isinstance(table, str | os.PathLike) else None
    data = Dataset.of(prepare(table, target, **options))
    recipe.check(data.target)
    settings = {"model": recipe.model, "oversample": recipe.oversample, "search": recipe.search}
    about = {"settings": settings, "source": source, "exposed": exposed, "form": form}
    with failing("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / ".study.lock", 60, taken):
        if home.exists():
            raise InputError(taken)
        origin.write(home, data, recipe.seed, about)


def note_audit(folder: Path, table: Path, kind: str | None, options: dict[str, Any]) -> None:
    """Leave what a study needs to go on from an audit. It holds no rows, since reports get passed around.

    ``kind`` is None for a user's own model.
    """
    if options["expect"] is not None:
        written = read_expectations(options["expect"])
        options = options | {"expect": [[None if pd.isna(it) else it for it in pair] for pair in written]}
    document = {
        "format": FORMAT,
        "source": origin.source_of(table, folder),
        "model": kind,
        "options": options,
    }
    with replacing(folder / AUDIT) as draft:
        draft.write_text(as_json(document))


def after_audit(folder: Path, table: Path | None) -> None:
    """Begin with the audit's options and seed, and so with the rows that it held out."""
    if not (folder / AUDIT).is_file():
        raise InputError(
            f"{folder} holds no study, and no {AUDIT} to begin one. Run `whyso audit` with --out {folder}."
        )
    noted = read_json(folder / AUDIT)
    source, options = noted["source"], noted["options"]
    table = table or origin.find(source, folder)
    if table is None:
        raise InputError(f"The audit's data, {source['paths'][-1]}, are gone. Say where they are (--data).")
    if fingerprint(table) != source["sha256"]:
        raise InputError(f"{table} has changed since the audit. Audit it again, with --overwrite.")
    if options["expect"] is not None:
        options["expect"] = pd.DataFrame(options["expect"], columns=["feature", "direction"])
    recipe = Recipe(noted["model"] or "mlp", seed=options.pop("seed"))
    exposed, form = noted["model"] is None, options["expect"] is None
    begin(folder, table, options.pop("target"), recipe, options, exposed=exposed, form=form)
