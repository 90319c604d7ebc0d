"""Runs the study, a scan and the mixed model on Dask workers that share only a file system.

    python -m benches.studies.cluster

Each worker has a network namespace of its own, and one is killed during each job. It needs Linux,
root and iproute2.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager

import polars as pl
from distributed import Client

import genoprofile as gp
from benches.harness import print_table, workload
from benches.workloads import Design

# The scheduler's namespace holds the bridge, so nothing touches the machine's own network.
HUB, NETWORK, PORT, WORKERS = "genoprofile-hub", "10.213.0", 8786, 3
ADDRESS = f"tcp://{NETWORK}.1:{PORT}"
COHORT = Design(1200, 6000, causal=20, siblings=4, populations=2)
JOBS: dict[str, Callable[[gp.Cohort, Executor | None], pl.DataFrame]] = {
    "profile": lambda c, pool: gp.profile(c, methods="lasso,bayesian", executor=pool).predictions,
    "all pairs": lambda c, pool: gp.interactions(c, executor=pool),
    "mixed model": lambda c, pool: gp.associate(c, "mixed", executor=pool),
}


def ip(namespace: str, words: str) -> None:
    subprocess.run(["ip", "-n", namespace, *words.split()], check=True)


@contextmanager
def namespace(name: str) -> Iterator[str]:
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        ip(name, "link set lo up")
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


@contextmanager
def running(name: str, *words: str) -> Iterator[subprocess.Popen[bytes]]:
    command = ["ip", "netns", "exec", name, sys.executable, "-m", *words]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(number: int, stack: ExitStack) -> subprocess.Popen[bytes]:
    name = stack.enter_context(namespace(f"genoprofile-{number}"))
    ip(HUB, f"link add port{number} type veth peer name uplink netns {name}")
    ip(HUB, f"link set port{number} master bridge0 up")
    ip(name, f"address add {NETWORK}.{number}/24 dev uplink")
    ip(name, "link set uplink up")
    options = "--nthreads", "1", "--no-nanny", "--no-dashboard", "--name", str(number)
    return stack.enter_context(running(name, "distributed.cli.dask_worker", ADDRESS, *options))


def kill_a_busy_worker(
    client: Client, workers: dict[str, subprocess.Popen[bytes]], done: threading.Event
) -> None:
    while not done.is_set():
        for address, tasks in client.processing().items():
            if tasks:
                workers.pop(address.split(":")[1].rsplit(".")[-1]).kill()
                return
        time.sleep(0.005)


def compare() -> None:
    cohort, rows = gp.read(f"{workload('cluster', COHORT)}.bed"), []
    with ExitStack() as stack:
        scheduler = "distributed.cli.dask_scheduler", "--host", f"{NETWORK}.1", "--no-dashboard"
        stack.enter_context(running(HUB, *scheduler))
        workers = {str(n): worker(n, stack) for n in range(2, 1 + WORKERS + len(JOBS))}
        client = stack.enter_context(Client(ADDRESS, timeout=120))
        client.wait_for_workers(len(workers), timeout=120)
        for name, job in JOBS.items():
            before, done = len(workers), threading.Event()
            killer = threading.Thread(target=kill_a_busy_worker, args=(client, workers, done))
            killer.start()
            spread = job(cohort, client.get_executor(pure=False))
            done.set()
            killer.join()
            killed = before - len(workers)
            rows.append(
                {
                    "job": name,
                    "workers": before,
                    "killed": killed,
                    "equals local": spread.equals(job(cohort, None)),
                }
            )
    print_table(rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        compare()
    elif os.geteuid():
        sys.exit("Making network namespaces needs root.")
    else:
        with namespace(HUB):
            ip(HUB, "link add bridge0 type bridge")
            ip(HUB, f"address add {NETWORK}.1/24 dev bridge0")
            ip(HUB, "link set bridge0 up")
            inside = [sys.executable, "-m", "benches.studies.cluster", "--inside"]
            subprocess.run(["ip", "netns", "exec", HUB, *inside], check=True)
