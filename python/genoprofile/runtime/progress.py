"""Progress bars, shown on a terminal or in a notebook once a step has taken a while."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from genoprofile.runtime.machine import thread_count

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


_command: ContextVar[tuple[str, ...]] = ContextVar("command", default=())
_has_bars = ContextVar("has_bars", default=True)


@cache
def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def narrated(words: Sequence[str], *, has_bars: bool) -> Iterator[None]:
    """Within a command, `tell` prints, and a report can quote the command's words."""
    with _command.set(tuple(words)), _has_bars.set(has_bars):
        yield


def command_words() -> tuple[str, ...]:
    """Empty outside a command."""
    return _command.get()


def tell(message: str) -> None:
    """For what a user should know before a long wait."""
    if command_words():
        print(message)
    elif _is_watched():
        print(message, file=sys.stderr)


def _is_watched() -> bool:
    has_screen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return has_screen and _has_bars.get() and threading.current_thread() is threading.main_thread()


class Task:
    """The first argument of every long call into the core, which reports to it as it waits."""

    def __init__(self, label: str, threads: int | None = None) -> None:
        self.label = label
        self.threads = thread_count(threads)
        self._bar: TaskID | None = None

    def report(self, done: int, total: int) -> None:
        if not _is_watched():
            return
        if self._bar is None:
            _bars().start()
            self._bar = _bars().add_task(self.label)
        _bars().update(self._bar, completed=done, total=total or None)

    def close(self) -> None:
        if self._bar is not None:
            _bars().remove_task(self._bar)
            self._bar = None
            if not _bars().tasks:
                _bars().stop()


def track[T](items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Shows the progress of a Python loop."""
    task = Task(label)
    try:
        task.report(0, total)
        for done, item in enumerate(items, start=1):
            yield item
            task.report(done, total)
    finally:
        task.close()
