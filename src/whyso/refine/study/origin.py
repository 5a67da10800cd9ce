"""What a study begins with and never changes: its rows, how they were read, and which are held out."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.errors import InputError
from whyso.core.files import failing
from whyso.refine.dataset import Dataset
from whyso.refine.disk import FORMAT, as_json, fingerprint, now, plain, read_json, whole_folder
from whyso.refine.target import Target
from whyso.tables.roles import Role, positions


def source_of(path: Path, folder: Path) -> dict[str, Any]:
    """A data file's fingerprint and its place: also seen from ``folder``, for when both are moved."""
    places = [str(path.resolve())]
    with suppress(ValueError):  # on another drive
        places.insert(0, Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix())
    return {"paths": places, "sha256": fingerprint(path)}


def find(source: dict[str, Any], folder: Path) -> Path | None:
    return next((path.resolve() for one in source["paths"] if (path := folder / one).is_file()), None)


def write(folder: Path, data: Dataset, seed: int, about: dict[str, Any]) -> None:
    working, held = data.split(seed)
    columns: dict[str, Any] = {"target": data.target.codes, "set": data.sets, "held out": held}
    features = []
    for j, (name, column) in enumerate(data.X.items()):
        role, levels = data.roles[name], None
        if role.kind in ("ordered", "category"):
            columns[str(j)], levels = pd.factorize(column)
            levels = list(map(plain, levels))
        else:
            usual = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufMm"
            columns[str(j)] = column.to_numpy() if usual else positions(column, role)
        stored = asdict(role) | {"spellings": list(role.spellings.items())}
        features.append({"name": name, "expected": data.expected.get(name, 0), "pair": name in data.pairs})
        features[-1] |= {"levels": levels, "role": stored}
    target = data.target
    with whole_folder(folder) as draft:
        pd.DataFrame(columns).to_parquet(draft / "data.parquet")
        (draft / "decisions.jsonl").touch()
        document = {"format": FORMAT, "time": now(), **about, "sha256": fingerprint(draft / "data.parquet")}
        document |= {
            "target": {"name": target.name, "classes": target.classes, "ordered": target.ordered},
            "rows": data.rows,
            "seed": seed,
            "independent": working.independent,
            "reading": data.reading,
            "notes": data.notes,
            "features": features,
            "columns": data.columns.reset_index().to_dict("records"),
        }
        (draft / "study.json").write_text(as_json(document))


@dataclass(frozen=True, eq=False)
class Origin:
    folder: Path

    @cached_property
    def about(self) -> dict[str, Any]:
        return read_json(self.folder / "study.json")

    @property
    def working(self) -> Dataset:
        """The rows of every round."""
        return self._parts[0]

    @property
    def held_out(self) -> Dataset:
        """The rows of the final score, and of nothing else."""
        return self._parts[1]

    @cached_property
    def _parts(self) -> tuple[Dataset, Dataset]:
        about, path = self.about, self.folder / "data.parquet"
        if fingerprint(path) != about["sha256"]:
            raise InputError(f"{path} has changed since the study began. Restore it from a copy.")
        with failing("read", path):
            table = pd.read_parquet(path)
        columns, roles = {}, {}
        for j, one in enumerate(about["features"]):
            cells, levels = table[str(j)], one["levels"]
            columns[one["name"]] = (
                cells if levels is None else pd.Series(levels).reindex(cells).set_axis(table.index)
            )
            roles[one["name"]] = Role(**one["role"] | {"spellings": dict(one["role"]["spellings"])})
        values, classes = table["target"].to_numpy(), about["target"]["classes"]
        data = Dataset(
            X=pd.DataFrame(columns),
            target=Target(
                values=np.asarray(pd.Series(classes))[values] if classes else values, **about["target"]
            ),
            roles=roles,
            pairs=[one["name"] for one in about["features"] if one["pair"]],
            expected={one["name"]: one["expected"] for one in about["features"]},
            sets=table["set"].to_numpy(),
            columns=pd.DataFrame(about["columns"]).set_index("column"),
            **{name: about[name] for name in ("independent", "rows", "reading", "notes")},
        )
        held = table["held out"].to_numpy()
        return data.take(~held), data.take(held)
