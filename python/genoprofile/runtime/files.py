"""Writing results: whole or not at all, and over earlier ones only on request."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from genoprofile.errors import InputError, ResourceError

type PathLike = str | os.PathLike[str]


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
def replacing(path: PathLike, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Gives a temporary name to write to, which becomes `path` if the block ends well."""
    target = Path(path)
    partial = target.parent / f".{secrets.token_hex(6)}.partial"
    try:
        check_target(target, overwrite=overwrite, inputs=inputs)
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise ResourceError(f"{target} could not be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()
