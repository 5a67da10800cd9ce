"""The folder of a job's results (docs/large.md). A partition is finished if its file is there and whole."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyso.core.errors import InputError, listing
from whyso.core.files import failing, replacing
from whyso.refine.disk import as_json, locked, read_json, sync

FORMAT = 1
MANIFEST, _DONE, _RUN, _DRAFT = "_whyso.json", "_SUCCESS", ".run", ".draft"
_PART = re.compile(r"part-(\d{15})-([0-9a-f]{16})\.parquet")


@dataclass(frozen=True)
class Part:
    """Rows ``start`` to ``stop`` of ``file``, which begin at ``first_row`` of the whole data set."""

    file: str
    start: int
    stop: int
    first_row: int
    key: str
    """A digest of all that its values depend on."""

    @property
    def name(self) -> str:
        return f"part-{self.first_row:015}-{self.key}.parquet"

    @property
    def place(self) -> str:
        return f"rows {self.start + 1:,} to {self.stop:,} of {self.file}"


@dataclass(frozen=True)
class Folder:
    path: Path
    holds: str
    """``"values"`` or ``"standard errors"``."""
    run: str
    """Tells this run from any other."""

    def _earlier(self) -> dict[str, Any] | None:
        """The manifest of the results that are here, if any. A folder of other files is refused."""
        if not self.path.exists():
            return None
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file. The results of a job need a folder.")
        if (self.path / MANIFEST).exists():
            manifest = read_json(self.path / MANIFEST, FORMAT)
            return manifest if self._stored() else None
        if any(not one.name.startswith(".") for one in self.path.iterdir()):
            raise InputError(
                f"{self.path} holds files that are no job's results. Choose a new or empty folder."
            )
        return None

    def admit(self, manifest: dict[str, Any], overwrite: bool) -> None:
        """Refuse to join results of another job. What ``manifest`` does not yet have is not compared."""
        if (earlier := self._earlier()) is None or overwrite:
            return
        old, new = earlier["settings"], manifest["settings"]
        if earlier["holds"] != self.holds:
            reason = f"{earlier['holds']}, not {self.holds}"
        elif old["trees"] != new["trees"]:
            reason = "results of another model"
        elif changed := [name for name in new | old if old.get(name) != new.get(name)]:
            reason = f"results with other settings: {', '.join(_change(name, old, new) for name in changed)}"
        else:
            reason = self._other_data(earlier, manifest) if "files" in manifest else ""
        if reason:
            raise self.refusal(reason)

    def refusal(self, content: str) -> InputError:
        return InputError(
            f"{self.path} holds {content}. Choose another folder, or add --overwrite to delete them and "
            "start again."
        )

    def finished(self, parts: list[Part]) -> tuple[Part, Path] | None:
        """One of ``parts`` that is here already, and its file."""
        wanted = {part.key: part for part in parts}
        found = ((wanted[key], path) for path, _, key in sorted(self._stored()) if key in wanted)
        return next(((part, path) for part, path in found if _evidence(path)), None)

    def _other_data(self, earlier: dict[str, Any], manifest: dict[str, Any]) -> str:
        """A changed file is explained again, but results that nothing would replace are kept."""
        names, digests = ({file[field] for file in manifest["files"]} for field in ("name", "sha256"))
        filled = [file for file in earlier["files"] if file["rows"]]
        lost = [file for file in filled if file["sha256"] not in digests]
        moved = manifest["data"] is None or manifest["data"] != earlier["data"]
        if moved and len(lost) == len(filled):
            return "results for other data"
        gone = [
            file["name"]
            for file in lost
            if file["name"] not in names and any((self.path / part).exists() for part in file["parts"])
        ]
        return f"results for {listing(gone, 3)}, which the data no longer have" if gone else ""

    @contextmanager
    def held(self) -> Iterator[None]:
        with failing("write", self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path / ".lock", 0, f"Another job is writing to {self.path}."):
            yield

    def begin(self, manifest: dict[str, Any], parts: list[Part], overwrite: bool) -> set[str]:
        """Leave only the files of ``parts``, and return the names of those that are finished."""
        wanted = {part.key: part for part in parts if not overwrite}
        with failing("write", self.path):
            # First of all, so that the workers of a killed run add nothing more.
            with replacing(self.path / _RUN, _DRAFT) as draft:
                draft.write_text(self.run)
            (self.path / _DONE).unlink(missing_ok=True)
            for path, first_row, key in self._stored():
                part = wanted.get(key) if _evidence(path) else None
                if part and part.first_row == first_row:
                    continue
                table = pq.read_table(path, partitioning=None) if part else None
                path.unlink()  # first, so that no row is ever there twice
                if part and table is not None:  # an earlier file has gained or lost rows
                    rows = pc.add(table[0], part.first_row - first_row)
                    self._write(part, table.set_column(0, table.field(0), rows), guarded=False)
            with replacing(self.path / MANIFEST, _DRAFT) as draft:
                draft.write_text(as_json({"format": FORMAT, "holds": self.holds, "run": self.run} | manifest))
                sync(draft)
        return {path.name for path, _, _ in self._stored()}

    def check_ours(self) -> None:
        """On a worker, which may have other files than the client, or outlive it."""
        if not (self.path / _RUN).exists():
            raise InputError(f"A worker does not see {self.path}. All workers need it under this same path.")
        if (self.path / _RUN).read_text() != self.run:
            raise InputError(f"Another job has taken over {self.path}.")

    def write(self, part: Part, table: pa.Table, evidence: dict[str, Any]) -> None:
        self._write(part, table.replace_schema_metadata({"whyso": as_json(evidence, None)}), guarded=True)

    def _write(self, part: Part, table: pa.Table, guarded: bool) -> None:
        repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)][1:]
        # A draft's ending is not .parquet, since Dask reads hidden files too.
        with replacing(self.path / part.name, _DRAFT) as draft:
            pq.write_table(table, draft, use_dictionary=repeating)
            sync(draft)
            if guarded:
                self.check_ours()

    def finish(self, parts: list[Part]) -> list[dict[str, Any]]:
        """Mark the job as done if every partition is here, and return what each says about itself."""
        found = []
        for part in parts:
            if not (evidence := _evidence(self.path / part.name)):
                raise InputError(f"{self.path} lacks the results for {part.place}. Run the job again.")
            found.append(evidence)
        with failing("write", self.path):
            for draft in self.path.glob(f".*{_DRAFT}"):  # of workers that were killed
                draft.unlink(missing_ok=True)
            sync(self.path)
            (self.path / _DONE).touch()
        return found

    def _stored(self) -> list[tuple[Path, int, str]]:
        found = (_PART.fullmatch(path.name) for path in self.path.iterdir())
        return [(self.path / one[0], int(one[1]), one[2]) for one in found if one]


def _change(name: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    if name == "background":
        return "another background"
    return f"{name} was {'not given' if old.get(name) is None else repr(old[name])}"


def _evidence(path: Path) -> dict[str, Any] | None:
    """None for a file that is absent or cut short."""
    try:
        return json.loads((pq.read_schema(path).metadata or {}).get(b"whyso", "null"))
    except (OSError, pa.ArrowInvalid):
        return None
