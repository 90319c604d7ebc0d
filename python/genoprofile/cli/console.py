"""What a command prints: kept for its log, and never the cause of a failure."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from typing import TextIO

_results: ContextVar[TextIO] = ContextVar("results")


def show(stream: TextIO, text: str) -> None:
    """Survives a reader that has gone, as `head` does, and a terminal that lacks a character."""
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        _discard(stream)


def _discard(stream: TextIO) -> None:
    """What is still buffered would fail again as Python exits."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


class Transcript(io.StringIO):
    """Stands in for standard output."""

    def __init__(self, screen: TextIO | None) -> None:
        super().__init__()
        self._screen = screen

    def write(self, text: str) -> int:
        if self._screen:
            show(self._screen, text)
        return super().write(text)

    def warn(self, message: Warning | str, *_: object) -> None:
        show(sys.stderr, f"Warning: {message}\n")
        super().write(f"Warning: {message}\n")


@contextmanager
def transcribed(*, is_quiet: bool, is_piped: bool) -> Iterator[Transcript]:
    """With `is_piped`, standard output is kept for the table, and messages go to standard error."""
    transcript = Transcript(None if is_quiet else sys.stderr if is_piped else sys.stdout)
    with _results.set(sys.stdout), redirect_stdout(transcript), warnings.catch_warnings():
        warnings.showwarning = transcript.warn  # type: ignore[assignment]
        yield transcript


def pipe(table: bytes) -> None:
    """Sends a result to the real standard output. Only a reader that has gone is no fault."""
    stream = _results.get()
    try:
        stream.buffer.write(table)
        stream.flush()
    except OSError as error:
        _discard(stream)
        if not isinstance(error, BrokenPipeError):
            raise
