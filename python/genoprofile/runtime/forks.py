"""A guard against forked children, in which Polars waits for threads that no longer exist."""

import os
import re
import sys
from pathlib import Path

from genoprofile.errors import GenoprofileError

POOL_THREAD = re.compile(r"polars-\d|tokio-|async-executor")

_parent_ran_polars = _inherited_polars = False


def _has_polars_threads() -> bool:
    """A fork server imports the script, and so Polars, but that starts none of its workers."""
    if "polars" not in sys.modules:
        return False
    try:
        threads = list(Path("/proc/self/task").iterdir())
        return any(POOL_THREAD.match((thread / "comm").read_text()) for thread in threads)
    except OSError:
        return True


def _before_fork() -> None:
    global _parent_ran_polars
    _parent_ran_polars = _inherited_polars or _has_polars_threads()


def _after_fork() -> None:
    global _inherited_polars
    _inherited_polars = _parent_ran_polars


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def fork_error() -> GenoprofileError:
    return GenoprofileError(
        "genoprofile cannot run in a process forked after Polars began work: it would hang there. "
        'Start workers with multiprocessing.get_context("spawn").'
    )


def refuse_fork() -> None:
    if _inherited_polars:
        raise fork_error()
