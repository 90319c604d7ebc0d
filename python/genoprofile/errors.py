"""The exceptions and the warning of the library."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path


class GenoprofileError(Exception):
    """The base of every error that the library raises."""


class InputError(GenoprofileError, ValueError):
    """The data or the options are at fault; the message says how."""


class ResourceError(GenoprofileError):
    """The machine lacks what the job needs: memory, disk space, permission or threads."""


class GenoprofileWarning(UserWarning):
    """The result is right, but may not be what was meant."""


_caught: ContextVar[list[str] | None] = ContextVar("caught", default=None)


@contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """Collects this thread's warnings unshown. `warnings.catch_warnings` is not thread-safe."""
    messages: list[str] = []
    token = _caught.set(messages)
    try:
        yield messages
    finally:
        _caught.reset(token)


def warn(message: str) -> None:
    if (messages := _caught.get()) is not None:
        messages.append(message)
        return
    frames_inside = 2
    frame = sys._getframe(1)
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, frames_inside = frame.f_back, frames_inside + 1
    warnings.warn(message, GenoprofileWarning, stacklevel=frames_inside)


def examples(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted for a message."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
