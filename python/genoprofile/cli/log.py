"""The log that a command leaves beside its results: the version, the command and the inputs."""

import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path

from genoprofile import __version__
from genoprofile.runtime.files import replacing

HEADING = "genoprofile "


def opening(words: Sequence[str], arguments: Iterable[object]) -> str:
    """Made before the work, when the only files that the arguments name are inputs."""
    inputs = dict.fromkeys(path for path in _paths(arguments) if path.is_file())
    lines = [
        HEADING + __version__,
        f"Command: {shlex.join(['genoprofile', *words])}",
        f"Started: {time.strftime('%Y-%m-%d %H:%M:%S %z')}",
        *(f"Input: {path} ({path.stat().st_size:,} bytes)" for path in inputs),
    ]
    return "\n".join(lines) + "\n\n"


def _paths(values: Iterable[object]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, Path):
            yield value
        elif isinstance(value, list | tuple):
            yield from _paths(value)
        elif is_dataclass(value):
            yield from _paths(getattr(value, field.name) for field in fields(value))


def write(out: Path, text: str) -> None:
    """To OUT.log, or into OUT if it is a folder. Another program's log, such as PLINK's, stays."""
    path = out / "genoprofile.log" if out.is_dir() else Path(f"{out}.log")
    while path.exists() and not _is_ours(path):
        path = path.with_suffix(".genoprofile.log")
    with replacing(path, overwrite=True) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as log:
        return log.readline(100).startswith(HEADING.encode()) and log.read(9) == b"Command: "
