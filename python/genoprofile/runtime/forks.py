"""A guard against forked children, in which Polars waits for threads that no longer exist."""

import os
import sys

from genoprofile.errors import GenoprofileError

_inherited_polars = False


def _note_fork() -> None:
    global _inherited_polars
    _inherited_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def fork_error() -> GenoprofileError:
    return GenoprofileError(
        "genoprofile cannot run in a forked process, because Polars would hang there. "
        'Start workers with multiprocessing.get_context("spawn").'
    )


def refuse_fork() -> None:
    if _inherited_polars:
        raise fork_error()
