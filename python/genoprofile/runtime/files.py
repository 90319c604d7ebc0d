"""Writing results: whole or not at all, by one run at a time, and over others only on request."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from genoprofile import _core
from genoprofile.errors import InputError, ResourceError

type PathLike = str | os.PathLike[str]

_claims: ContextVar[frozenset[Path]] = ContextVar("claims", default=frozenset())


def check_target(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuses a path that must not be written. Commands ask before they start to work."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, and is never overwritten. Choose another name.")
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give the name of a file to write.")
    if not overwrite:
        raise InputError(
            f"{path} already exists. Choose another name, or pass overwrite=True (--overwrite)."
        )


@contextmanager
def writing_to(target: Path) -> Iterator[None]:
    """Names the target in any failure of the system to write it."""
    try:
        yield
    except OSError as error:
        raise ResourceError(f"{target} could not be written: {error.strerror or error}") from error


def _hidden(target: Path, ending: str) -> Path:
    """One name for each target, so that a run clears away what a killed one left."""
    return target.parent / f".{zlib.crc32(os.fsencode(target.name)):08x}.{ending}"


@contextmanager
def claimed(target: Path) -> Iterator[None]:
    """Refuses at once a target that another run is writing, or whose folder takes no files."""
    path = _hidden(target.parent.resolve() / target.name, "lock")
    if path in _claims.get():
        yield
        return
    with writing_to(target):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _core.locks.Lock.take(path)
    if lock is None:
        raise InputError(f"Another run is writing {target}. Wait for it, or choose another name.")
    try:
        with _claims.set(_claims.get() | {path}):
            yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()


@contextmanager
def replacing(path: PathLike, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Gives a temporary name to write to, which becomes `path` if the block ends well."""
    target = Path(path)
    partial = _hidden(target, "partial")
    with writing_to(target), claimed(target):
        check_target(target, overwrite=overwrite, inputs=inputs)
        try:
            partial.unlink(missing_ok=True)
            yield partial
            partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()
