"""The exceptions and the warning of the library."""

import contextlib
import os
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
    # The warning points at the user's line, past the library and the decorators of its functions.
    inside = str(Path(__file__).parent) + os.sep, contextlib.__file__.removesuffix(".py")
    warnings.warn(message, GenoprofileWarning, skip_file_prefixes=inside)


def examples(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted for a message."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
