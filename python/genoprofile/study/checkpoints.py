"""Finished fits on disk, each named by a digest of all that it depends on."""

import hashlib
import os
import pickle
from dataclasses import fields, is_dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.preparation import Preparation
from genoprofile.methods.base import Method
from genoprofile.models.archive import read_archive, write_archive
from genoprofile.models.model import Model
from genoprofile.runtime.files import replacing
from genoprofile.study.members import Member

SUFFIX = ".fit"


class Checkpoints:
    """A fit is found again only under the same data, people, options and version."""

    def __init__(self, folder: Path, cohort: Cohort) -> None:
        self.folder = folder
        self.used: set[Path] = set()
        self.reused = 0
        self._genotypes, recipe = cohort.genotypes, cohort.preparation or Preparation()
        self._cohort = _digest(
            _core.VERSION,
            cohort.genotypes.digest(),
            (cohort.samples, cohort.variants, cohort.covariates, cohort.groups, cohort.is_timed),
            (recipe.is_bare, recipe.notes, recipe.suspects),
        )

    def load(self, method: Method, is_left_out: NDArray[np.bool], *how: bool) -> Member | None:
        try:
            with self._path(method, is_left_out, how).open("rb") as file:
                member = Member.from_record(read_archive(file))
        except OSError, BadZipFile:
            return None
        self.reused += 1
        return member

    def save(
        self, member: Member, method: Method, is_left_out: NDArray[np.bool], *how: bool
    ) -> None:
        self._genotypes.verify()
        target = self._path(method, is_left_out, how)
        with replacing(target, overwrite=True) as partial, partial.open("wb") as file:
            partial.chmod(0o600)  # it holds people's scores, and forests that know their people
            write_archive(member.to_record(), file)

    def tidy(self) -> None:
        """Removes the fits of other inputs or options, and what a killed run left half written."""
        stale = {
            *self.folder.glob("?" * 64 + SUFFIX),
            *self.folder.glob(".*.partial"),
            *self.folder.glob(".*.lock"),
        } - self.used
        for path in stale:
            path.unlink(missing_ok=True)

    def _path(self, *job: object) -> Path:
        path = self.folder / (_digest(self._cohort, job).hex() + SUFFIX)
        self.used.add(path)
        return path


def _digest(*values: object) -> bytes:
    """Of content, not identity: an option may be an array, a table, a file or another method."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, list | tuple):
            content = _digest(*value)
        elif isinstance(value, Model):
            content = value.to_bytes()
        elif is_dataclass(value):
            content = _digest(
                type(value).__name__, *(getattr(value, f.name) for f in fields(value))
            )
        elif isinstance(value, pl.DataFrame):
            content = _digest(value.columns, value.hash_rows().to_numpy())
        elif isinstance(value, np.ndarray | pl.Series):
            array = np.asarray(value)
            content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113
            with Path(value).open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
        elif value is None or isinstance(value, str | bytes | int | float | np.generic):
            content = repr(value).encode()
        else:
            # The text of other objects, such as pandas frames, leaves most of them out.
            content = pickle.dumps(value)
        digest.update(hashlib.sha256(content).digest())
    return digest.digest()
