"""What the comparisons with peers share: workloads, timing, peak memory and the table."""

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benches.workloads import DESIGNS, Design, write

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
WORK = Path(os.environ.get("GENOPROFILE_BENCH_DIR", ROOT / "benches" / "work"))
THREADS = int(os.environ.get("GENOPROFILE_BENCH_THREADS", "2"))
RSCRIPT = os.environ.get("GENOPROFILE_RSCRIPT", "Rscript")
PEER_PYTHON = os.environ.get("GENOPROFILE_PEER_PYTHON", sys.executable)


def workload(name: str, design: Design | None = None) -> Path:
    """The prefix of a PLINK fileset, written on first use. `design` makes one of another name.

    "example" is the AUC-RF authors' cohort where the public data are at hand, and else one like it.
    """
    published, prefix = SHARED / "data" / "AUCRF" / "exampleData", WORK / name
    if name == "example" and published.parent.is_dir():
        return published
    if not prefix.with_suffix(".causal").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        write(design or DESIGNS[name], prefix)
    return prefix


@dataclass(frozen=True)
class Run:
    seconds: float
    private_mb: float  # the peak of anonymous memory, so mapped files are left out
    output: str


def private_bytes(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def run(command: Sequence[object], **environment: str) -> Run | None:
    """Times a whole process. None if the program is not installed, or fails."""
    words = [str(word) for word in command]
    if shutil.which(words[0]) is None:
        print(f"{words[0]} is not installed", file=sys.stderr)
        return None
    WORK.mkdir(parents=True, exist_ok=True)
    log, peak = WORK / f"run-{os.getpid()}.log", 0
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment
    with log.open("w") as output:
        start = time.perf_counter()
        process = psutil.Popen(words, stdout=output, stderr=subprocess.STDOUT, env=settings)
        while process.poll() is None:
            peak = max(peak, private_bytes(process))
            time.sleep(0.005)
        seconds = time.perf_counter() - start
    text = log.read_text()
    log.unlink()
    if process.returncode:
        print(f"{' '.join(words[:2])} failed: {text[-500:]}", file=sys.stderr)
        return None
    return Run(seconds, peak / 1e6, text)


def measure(command: Sequence[object], **environment: str) -> dict[str, float]:
    """The JSON object that a command prints on a line of its own, with its peak `memory` in MB."""
    if (result := run(command, **environment)) is None:
        return {}
    line = next(line for line in result.output.splitlines() if line.startswith('{"'))
    return {**json.loads(line), "memory": result.private_mb}


def best_of[T](repeats: int, work: Callable[[], T]) -> tuple[float, T]:
    """The shortest time of several calls in this process, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def with_error(values: Sequence[float]) -> str:
    """A mean over replicates, with its Monte Carlo standard error."""
    numbers = [float(value) for value in values]
    error = statistics.stdev(numbers) / len(numbers) ** 0.5 if len(numbers) > 1 else math.nan
    return f"{statistics.fmean(numbers):.3f} ± {error:.3f}"


def print_table(rows: Sequence[dict[str, object]]) -> None:
    """As Markdown, ready for the docs."""
    names = list(dict.fromkeys(name for row in rows for name in row))

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return "" if value is None else str(value)

    print("| " + " | ".join(names) + " |\n|" + "---|" * len(names))
    for row in rows:
        print("| " + " | ".join(cell(row.get(name)) for name in names) + " |", flush=True)
