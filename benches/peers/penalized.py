"""Penalised regression beside bigstatsr: fitted to the first 80% of samples, tested on the rest.

    python -m benches.peers.penalized [WORKLOAD ...] [JOB ...] [--no-peer]

The jobs are lasso, triple, GeneRaVE and HyperLasso; the last three are compared with the first.
The times are of the fit alone, so bigstatsr's conversion of the .bed is not counted against it.
The workload `wide` (5,000 x 420,000) compares the sparse priors with our own lasso.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import genoprofile as gp
from benches.harness import RSCRIPT, THREADS, measure, print_table, workload

METHODS = {
    "lasso": gp.PenalizedRegression(),
    "triple": gp.PenalizedRegression(coding="triple"),
    "GeneRaVE": gp.GeneRaVE(),
    "HyperLasso": gp.HyperLasso(),
}
BIGSTATSR = """
arguments <- commandArgs(TRUE)
suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)
cores <- as.integer(arguments[3])
study <- snp_attach(snp_readBed(arguments[1], arguments[2]))
G <- study$genotypes
if (sum(big_counts(G)[4, ]) > 0) G <- snp_fastImputeSimple(G, "mean2", ncores = cores)
y <- study$fam$affection - 1
train <- seq_len(floor(0.8 * length(y)))
test <- setdiff(seq_along(y), train)
set.seed(1)
took <- system.time(fit <- big_spLogReg(G, y[train], ind.train = train, ncores = cores))
cat(sprintf('{"seconds": %f, "auc": %f, "variants": %d}\n', took[["elapsed"]],
            AUC(predict(fit, G, ind.row = test), y[test]), summary(fit)$nb_var))
"""


def fit_here(name: str, job: str) -> None:
    cohort = gp.read(workload(name).with_suffix(".bed"))
    is_training = np.arange(cohort.shape[0]) < int(0.8 * cohort.shape[0])
    training = cohort.filter_samples(is_training)
    start = time.perf_counter()
    model = METHODS[job].fit(training, threads=THREADS)
    seconds = time.perf_counter() - start
    auc = gp.evaluate(model, cohort.filter_samples(~is_training)).auc
    print(json.dumps({"seconds": seconds, "auc": auc, "variants": len(model.variants)}))


def bigstatsr(name: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "fit.R")
        script.write_text(BIGSTATSR)
        bed = workload(name).with_suffix(".bed")
        return measure([RSCRIPT, script, bed, Path(folder, "matrix"), THREADS])


def compare(name: str, jobs: list[str], with_peer: bool) -> list[dict[str, object]]:
    # Brings the file into the page cache, so that the first job does not pay for it.
    gp.read(workload(name).with_suffix(".bed")).genotypes.counts()
    peer = bigstatsr(name) if with_peer and name != "wide" else {}
    peer_name, rows = "bigstatsr", []
    for job in jobs:
        command: list[object] = [
            sys.executable,
            "-m",
            "benches.peers.penalized",
            "--fit",
            name,
            job,
        ]
        ours, avx2 = measure(command), measure(command, GENOPROFILE_SIMD="avx2")
        row: dict[str, object] = {
            "job": job,
            "input": name,
            "peer": (peer and peer_name) or None,
            "peer s": peer.get("seconds"),
            "our s": ours["seconds"],
            "AVX2 s": avx2["seconds"],
            "ratio": peer["seconds"] / ours["seconds"] if peer else None,
            "AVX2 ratio": peer.get("avx2", peer["seconds"]) / avx2["seconds"] if peer else None,
            "private MB": ours["memory"],
            "peer AUC": f"{peer['auc']:.4f}" if peer else None,
            "our AUC": f"{ours['auc']:.4f}",
            "variants": ours["variants"],
        }
        rows.append(row)
        if job == "lasso":
            peer_name, peer = "our lasso", ours | {"avx2": avx2["seconds"]}
    return rows


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        fit_here(*sys.argv[2:])
    else:
        words = sys.argv[1:]
        names = [word for word in words if word not in [*METHODS, "--no-peer"]] or ["mid"]
        jobs = [job for job in METHODS if job in ["lasso", *words] or not METHODS.keys() & words]
        with_peer = "--no-peer" not in words
        print_table([row for name in names for row in compare(name, jobs, with_peer)])
