"""Times every public operation on cohorts that nothing was tuned to.

    python -m benches.timing.sweep [python] [command] [leak] [interrupt]
        [--shapes 300x5000] [--only WORD]

The cohorts have LD, 2% of calls missing, two ancestries and three covariates. The default shapes
grow tenfold in samples and in variants. Each cell is seconds, and in brackets the peak of private
memory in MB: above the level before the call in Python, and of the whole process for a command.
"""

import argparse
import gc
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import genoprofile as gp
from benches.harness import THREADS, print_table, private_bytes, run, workload

SHAPES = ["300x5000", "3000x5000", "30000x5000", "3000x50000"]
METHODS = [
    gp.RandomForest(), gp.AUCRF(), gp.OptimalAUC(), gp.PenalizedRegression(), gp.GeneRaVE(),
    gp.HyperLasso(), gp.ClumpThreshold(),
]  # fmt: skip
Operations = dict[str, Callable[[], object]]


def simulated(samples: int, variants: int) -> gp.simulate.Disease:
    people = gp.simulate.genotypes(
        samples=samples, variants=variants, missing=0.02, ld=0.7, populations=2, seed=11
    )
    return gp.simulate.liability(people, causal=20, seed=11)


def write_inputs(disease: gp.simulate.Disease, folder: Path) -> None:
    rng, cohort = np.random.default_rng(0), disease.cohort
    cohort.write_bed(folder / "study")
    cohort.samples.select(
        "sample_id",
        age=rng.normal(50, 10, cohort.shape[0]),
        centre=rng.choice(["north", "south"], cohort.shape[0]),
        ancestry=pl.col("population").cast(pl.String),
    ).write_csv(folder / "clinic.csv")


def operations(disease: gp.simulate.Disease, folder: Path) -> Operations:
    def read() -> gp.Cohort:
        return gp.read(folder / "study.bed", covariate_table=folder / "clinic.csv")

    cohort, fresh = read(), disease.sample(cases=100, controls=100)
    counts, tests = cohort.to_numpy(), gp.associate(cohort, "score")
    shuffled = cohort.take_variants(np.random.default_rng(0).permutation(cohort.shape[1]))
    models: dict[str, gp.Model] = {}

    def fitted(method: gp.Method) -> gp.Model:
        if method.name not in models:
            models[method.name] = method.fit(cohort, inference=False)
        return models[method.name]

    table: Operations = {
        "simulate": lambda: simulated(*cohort.shape),
        "read": read,
        "print": lambda: str(read()),
        "filter": lambda: cohort.filter_samples(pl.col("age") > 50).filter_variants(
            pl.col("pos") > 0
        ),
        "to_numpy": cohort.to_numpy,
        "from_numpy": lambda: gp.Cohort.from_numpy(counts),
        "write_bed": lambda: cohort.write_bed(folder / "copy", overwrite=True),
        "qc": lambda: gp.qc(cohort),
        "pca": lambda: gp.pca(cohort),
        "kinship": lambda: gp.kinship(cohort),
        "ld_prune": lambda: gp.ld_prune(cohort),
        "clump": lambda: gp.clump(cohort, tests),
        "associate": lambda: gp.associate(cohort),
        "associate, score": lambda: gp.associate(cohort, "score"),
        "associate, exact": lambda: gp.associate(cohort, "exact", ignore_covariates=True),
        "haplotypes": lambda: gp.haplotypes(cohort, cohort.variants["variant_id"][:6].to_list()),
        "pairs of 2,000": lambda: gp.interactions(cohort.take_variants(np.arange(2000))),
    }
    table |= {f"fit {method.name}": lambda method=method: fitted(method) for method in METHODS}
    for method in METHODS[0], METHODS[3]:
        saved = folder / f"{method.name}.model"
        uses: Operations = {
            "predict": lambda method=method: fitted(method).predict(shuffled),
            "evaluate": lambda method=method: gp.evaluate(fitted(method), fresh, genetic_only=True),
            "save": lambda method=method, at=saved: fitted(method).save(at, overwrite=True),
            "load": lambda at=saved: gp.load(at),
            "plot": lambda method=method: fitted(method).plot().savefig(folder / "plot.png"),
        }
        table |= {f"{use} {method.name}": work for use, work in uses.items()}
    return table


def rounded(seconds: float) -> str:
    return f"{float(f'{seconds:.2g}'):g}"


def watched(work: Callable[[], object]) -> str:
    process, is_done = psutil.Process(), threading.Event()
    levels = [private_bytes(process)]

    def watch() -> None:
        while not is_done.wait(0.005):
            levels.append(private_bytes(process))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    is_done.set()
    watcher.join()
    return f"{rounded(seconds)} ({(max(levels) - levels[0]) / 1e6:.0f})"


def in_python(disease: gp.simulate.Disease, folder: Path, only: str) -> dict[str, str]:
    return {
        name: watched(work) for name, work in operations(disease, folder).items() if only in name
    }


def as_commands(_: gp.simulate.Disease, folder: Path, only: str) -> dict[str, str]:
    given = [folder / "study.bed", "--covariate-table", folder / "clinic.csv", "--threads", THREADS]
    out, table = folder / "out", ["--out", folder / "out" / "table.tsv", "--overwrite"]
    commands: dict[str, list[object]] = {
        "--help": [],
        "convert": [*given, "--out", out / "copy.bed"],
        "qc": [*given, "--out", out / "qc"],
        "pca": [*given, "--out", out / "pca"],
        "associate": [*given, *table],
        "profile": [*given, "--out", out / "results", "--skip-permutations"],
        "predict": [out / "results" / "best.model", *given, *table],
    }
    shutil.rmtree(out, ignore_errors=True)
    runs = {
        name: run([sys.executable, "-m", "genoprofile", name, *words])
        for name, words in commands.items()
        if only in name
    }
    return {
        name: f"{rounded(r.seconds)} ({r.private_mb:.0f})" if r else "failed"
        for name, r in runs.items()
    }


def leak() -> None:
    """Private memory after rounds of every fit; it should level off."""
    cohort, process = simulated(500, 300).cohort, psutil.Process()
    for number in range(1, 41):
        for method in METHODS:
            gp.Model.from_bytes(method.fit(cohort, inference=False).to_bytes()).predict(cohort)
        if number % 10 == 0:
            gc.collect()
            print(f"After {number} rounds: {private_bytes(process) / 1e6:.0f} MB")


def interrupt() -> list[dict[str, object]]:
    """How long Ctrl-C takes to stop jobs on the largest workload, at several moments."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    cohort = gp.read(workload("celiac").with_suffix(".bed"))
    jobs = {method.name: partial(method.fit, cohort) for method in METHODS[:5]}
    jobs |= {"pca": partial(gp.pca, cohort), "interactions": partial(gp.interactions, cohort)}

    def delay(work: Callable[[], object], moment: float) -> float:
        timer = threading.Timer(moment, signal.raise_signal, [signal.SIGINT])
        start = time.perf_counter()
        try:
            timer.start()
            work()
            timer.join()
        except KeyboardInterrupt:
            pass
        return time.perf_counter() - start - moment

    return [
        {"job": name, "longest wait, s": max(delay(work, moment) for moment in (0.3, 1, 2))}
        for name, work in jobs.items()
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", gp.GenoprofileWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["python", "command", "leak", "interrupt"])
    parser.add_argument("--shapes", nargs="+", default=SHAPES)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    for part, sweep in [("python", in_python), ("command", as_commands)]:
        columns = {}
        for shape in options.shapes if part in options.parts else []:
            with TemporaryDirectory() as folder:
                disease = simulated(*map(int, shape.split("x")))
                write_inputs(disease, Path(folder))
                columns[shape] = sweep(disease, Path(folder), options.only)
        if columns:
            names = columns[options.shapes[0]]
            print_table([{part: n} | {shape: c[n] for shape, c in columns.items()} for n in names])
    if "leak" in options.parts:
        leak()
    if "interrupt" in options.parts:
        print_table(interrupt())
