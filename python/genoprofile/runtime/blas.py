"""Holds NumPy's linear algebra to one thread. The core does the parallel work.

A threaded BLAS would ignore `threads=`, and its sums change with its number of threads.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# A BLAS reads these as it loads.
VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_guard, _limits = threading.Lock(), ExitStack()
_callers = 0
_is_serial_from_start = False


def load_serial_blas() -> None:
    """For a process of our own, in which it saves starting the threads at all."""
    global _is_serial_from_start
    if "numpy" not in sys.modules:
        os.environ |= dict.fromkeys(VARIABLES, "1")
        _is_serial_from_start = True


@cache
def _libraries(has_scipy: bool) -> Any:
    """Sought again once SciPy has brought a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """A decorator for every entry point. The limit is lifted when the last caller leaves."""
    global _callers
    with _guard:
        if not (_callers or _is_serial_from_start):
            _limits.enter_context(_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _guard:
            _callers -= 1
            if not _callers:
                _limits.close()
