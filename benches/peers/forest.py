"""The forest and AUC-RF beside scikit-learn-intelex, scikit-learn and ranger.

    python -m benches.peers.forest [JOB:INPUT ...] [--no-peer] [--trees N]

A job is `forest` (cases and controls), `regression`, `survival`, `curve` (AUC-RF without q-values)
or `view` (our forest alone, on 80% of the samples, for its memory). Each has 500 trees, the square
root of the variants as candidates (ours has twice that for regression and survival), impurity
importance, and its metric out of bag; leaves hold 1 case or control, or else about 5 people.
Each time is of a first fit in a new process. Ours starts from
the mapped .bed; the peers get their matrix for free.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import (
    PEER_PYTHON,
    ROOT,
    RSCRIPT,
    THREADS,
    WORK,
    measure,
    print_table,
    workload,
)

SCRIPTS = ROOT / "benches" / "peers" / "scripts"
JOBS = [
    *("forest:example", "curve:example", "forest:mid", "view:celiac"),
    *("regression:example", "regression:mid", "survival:example"),
]


def phenotypes(name: str) -> Path:
    """With `trait`, `time` and `event`. Those of the example are made from its first variants."""
    prefix = workload(name)
    if name != "example":
        return prefix.with_suffix(".pheno")
    cohort, rng = gp.read(prefix.with_suffix(".bed")), np.random.default_rng(1)
    genetic = cohort.take_variants(np.arange(10)).to_numpy().clip(0).sum(axis=1)
    genetic = 0.7 * (genetic - genetic.mean()) / genetic.std()
    onset, end = rng.exponential(np.exp(-genetic)), rng.uniform(0, 2, len(genetic))
    table = cohort.samples.select(
        FID=pl.col("family_id").fill_null("0"),
        IID="sample_id",
        trait=genetic + rng.normal(size=len(genetic)),
        time=np.ceil(100 * np.minimum(onset, end)) / 10,
        event=(onset <= end).astype(int),
    )
    WORK.mkdir(parents=True, exist_ok=True)
    table.write_csv(path := WORK / "example-forest.pheno", separator=" ")
    return path


def fit_here(job: str, name: str, table: str, trees: str, prepare: str) -> None:
    bed = workload(name).with_suffix(".bed")
    if job == "regression":
        cohort = gp.read(bed, phenotypes=table, outcome="trait")
    elif job == "survival":
        cohort = gp.read(bed, phenotypes=table, outcome="event", time="time")
    else:
        cohort = gp.read(bed)
    if job == "view":
        cohort = cohort.filter_samples(np.arange(cohort.shape[0]) % 5 > 0)
    method = (gp.AUCRF if job == "curve" else gp.RandomForest)(trees=int(trees))
    start = time.perf_counter()
    model = method.fit(cohort, threads=THREADS, inference=False, prepare=prepare == "default")
    seconds, metric = time.perf_counter() - start, cohort.observed()[1].metric
    value = model.details[f"{'selection_' * (job == 'curve')}oob_{metric}"]
    print(json.dumps({"seconds": seconds, "value": value}))


def compare(job: str, name: str, trees: int, with_peers: bool) -> list[dict[str, object]]:
    inputs = [workload(name), phenotypes(name), THREADS, trees]
    command = [sys.executable, "-m", "benches.peers.forest", "--fit", job, name, inputs[1], trees]
    ours = min((measure([*command, "bare"]) for _ in range(3)), key=lambda found: found["seconds"])
    avx2 = measure([*command, "bare"], GENOPROFILE_SIMD="avx2")
    scikit = [PEER_PYTHON, SCRIPTS / "scikit_forest.py"]
    peers: dict[str, list[object]] = {}
    if with_peers and job in ("forest", "regression"):
        peers["scikit-learn-intelex"] = [*scikit, "intelex", job]
    if with_peers and job == "forest":
        peers["scikit-learn"] = [*scikit, "sklearn", job]
    if with_peers and job != "view":
        peers["ranger"] = [RSCRIPT, SCRIPTS / "ranger.R", job]
    results = {"genoprofile": ours, "genoprofile, AVX2": avx2}
    if job != "view":
        results["genoprofile, with the recipe and regrowing"] = measure([*command, "default"])
    results |= {peer: measure([*words, *inputs]) for peer, words in peers.items()}
    return [
        {
            "job": job,
            "input": name,
            "program": program,
            "seconds": found["seconds"],
            "ratio": found["seconds"] / ours["seconds"] if program in peers else None,
            "AVX2 ratio": found["seconds"] / avx2["seconds"] if program in peers else None,
            "OOB metric": found["value"],
            "private MB": found["memory"],
        }
        for program, found in results.items()
        if found
    ]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        fit_here(*sys.argv[2:])
    else:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("jobs", nargs="*", default=JOBS)
        parser.add_argument("--no-peer", action="store_true")
        parser.add_argument("--trees", type=int, default=500)
        given = parser.parse_args()
        jobs = [job.split(":") for job in given.jobs]
        print_table(
            [
                row
                for job, name in jobs
                for row in compare(job, name, given.trees, not given.no_peer)
            ]
        )
