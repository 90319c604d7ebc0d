"""A model's file, which is for passing on, and the private roster beside it."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import polars as pl

from genoprofile.errors import InputError, warn
from genoprofile.models.archive import NewerFormatError, read_archive, write_archive
from genoprofile.models.contents import ModelContents
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import Record
from genoprofile.runtime.display import Summarized
from genoprofile.runtime.files import check_target, claimed, replacing, writing_to
from genoprofile.runtime.forks import refuse_fork

OWNER_ONLY = 0o600
ROSTER_RISK = "It tells whoever has a person's genotypes whether they were in the training set."


@dataclass(frozen=True, repr=False)
class Saved(Summarized):
    """The files that `Model.save` wrote, and which of them must not be passed on."""

    path: Path
    roster: Path | None
    disclosure: str | None  # how the model's own file can identify people, if it can

    def _summary(self) -> list[str]:
        private = "Wrote {}, for its owner alone. {}".format
        return [
            private(self.path, self.disclosure) if self.disclosure else f"Wrote {self.path}",
            *([private(self.roster, ROSTER_RISK)] if self.roster else []),
        ]


def to_bytes(record: Record) -> bytes:
    write_archive(record, file := BytesIO())
    return file.getvalue()


def from_bytes[T](saved: bytes, name: str, build: Callable[[Record], T]) -> T:
    refuse_fork()
    try:
        return build(read_archive(BytesIO(saved)))
    except NewerFormatError as error:
        raise InputError(f"{name} is from a newer genoprofile: {error}") from None
    # Damage can surface as any error of zipfile, json or Polars.
    except (Exception, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{name} is not a genoprofile model, or is damaged ({type(error).__name__}: {error})."
        ) from error


def roster_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.roster")


def save(model: ModelContents, path: Path, overwrite: bool) -> Saved:
    check_target(path, overwrite=overwrite, inputs=model.inputs)
    content, beside = to_bytes(replace(model, roster=None).to_record()), roster_path(path)
    files = [(path, content, model.disclosure is not None)]
    if model.roster:
        record = model.roster.to_record()
        about = {"model": hashlib.sha256(content).hexdigest(), "private": ROSTER_RISK}
        files.append((beside, to_bytes(replace(record, values=record.values | about)), True))
    with writing_to(path), claimed(path), ExitStack() as renames:
        for target, saved, is_private in files:
            partial = renames.enter_context(
                replacing(target, overwrite=overwrite, inputs=model.inputs)
            )
            partial.touch(OWNER_ONLY if is_private else 0o666)
            partial.write_bytes(saved)
    if model.disclosure:
        warn(f"{path} is written for its owner alone. {model.disclosure}")
    return Saved(path, beside if model.roster else None, model.disclosure)


def load[T: ModelContents](path: Path, kind: type[T]) -> T:
    """With the roster beside it, if that is there, may be read, and belongs to this very file."""
    try:
        with path.open("rb") as file:
            # A large file of another kind is refused unread.
            content = file.read() if file.peek(2)[:2] == b"PK" else b""
        model, beside = from_bytes(content, str(path), kind.from_record), roster_path(path)
        if model.roster is None and beside.is_file() and os.access(beside, os.R_OK):
            digest = hashlib.sha256(content).hexdigest()

            def own(record: Record) -> Roster | None:
                return Roster.from_record(record) if record.values["model"] == digest else None

            model = replace(model, roster=from_bytes(beside.read_bytes(), str(beside), own))
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    return replace(model, file=path.resolve())
