"""Independent pieces of work, run here or on a `concurrent.futures.Executor`."""

import pickle
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing

from genoprofile.errors import InputError
from genoprofile.runtime.blas import serial_blas
from genoprofile.runtime.forks import fork_error


def check_executor(executor: Executor | None) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For a Dask client, pass client.get_executor(pure=False)."
        )
    context = getattr(executor, "_mp_context", None)
    if context is not None and context.get_start_method() == "fork":
        raise fork_error()


def map_in_order[T, R](
    function: Callable[[T], R], items: Sequence[T], executor: Executor | None
) -> Generator[R]:
    """Yields results in the items' order. Closing it early cancels what has not begun."""
    if executor is None:
        yield from map(function, items)
        return
    check_executor(executor)
    if isinstance(executor, ThreadPoolExecutor):
        yield from _in_order([executor.submit(function, item) for item in items])
        return
    # Dask lends arrays out of its messages, where they are not aligned as the core needs them.
    packed = _dumps(function)
    futures = [executor.submit(_in_worker, packed, _dumps(item)) for item in items]
    with closing(_in_order(futures)) as results:
        yield from map(pickle.loads, results)


def _in_order[R](futures: Sequence[Future[R]]) -> Generator[R]:
    try:
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def _dumps(value: object) -> bytes:
    """Dask's own pickler, where it is loaded, also takes a method defined in a notebook."""
    packed: bytes = sys.modules.get("cloudpickle", pickle).dumps(value)
    return packed


@serial_blas()
def _in_worker(function: bytes, item: bytes) -> bytes:
    return _dumps(pickle.loads(function)(pickle.loads(item)))
