"""The Dask cluster that a command may hand its work to."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from genoprofile.errors import ResourceError

Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler whose workers do the work.")
]


@contextmanager
def workers(scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ResourceError("--scheduler needs Dask: install genoprofile[dask].") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ResourceError(f"No Dask scheduler answers at {scheduler!r}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
