"""What a computation runs on: threads, memory, executors, and the progress that it shows."""

from genoprofile.runtime.blas import serial_blas
from genoprofile.runtime.executors import check_executor, map_in_order
from genoprofile.runtime.machine import memory_limit, require_memory, thread_count
from genoprofile.runtime.progress import Task, track

__all__ = [
    "Task",
    "check_executor",
    "map_in_order",
    "memory_limit",
    "require_memory",
    "serial_blas",
    "thread_count",
    "track",
]
