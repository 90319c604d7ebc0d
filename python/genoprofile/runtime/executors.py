"""Independent pieces of work, run here or on a `concurrent.futures.Executor`."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor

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
    futures = [executor.submit(_in_worker, function, item) for item in items]
    try:
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def _in_worker[T, R](function: Callable[[T], R], item: T) -> R:
    with serial_blas():
        return function(item)
