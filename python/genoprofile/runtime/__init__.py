"""What a computation runs on: threads, memory, executors, and the progress that it shows."""

from genoprofile.runtime.executors import check_executor, map_in_order
from genoprofile.runtime.machine import require_memory, thread_count
from genoprofile.runtime.progress import Task, track

__all__ = ["Task", "check_executor", "map_in_order", "require_memory", "thread_count", "track"]
