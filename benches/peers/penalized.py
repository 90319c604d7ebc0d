"""Penalised regression beside its peers: fitted to the first 80% of samples, tested on the rest.

    python -m benches.peers.penalized [WORKLOAD ...] [JOB ...] [--no-peer]

| Job | Workloads, if none is named | Peer |
|---|---|---|
| lasso | mid | bigstatsr |
| dosages | imputed | bigstatsr, on the same dosages in bytes |
| linear | poly30, poly1000, poly10000 | the faster of bigstatsr and adelie, if that is installed |
| cox | example, with simulated times | glmnet |
| triple, GeneRaVE, HyperLasso | mid | our lasso |
| growth | simulated | our lasso on a quarter of the people |
| study | mid | none: the three methods of a study, on its 16 training sets |

All take 10 folds, but for a study. Times are of the fit alone, so neither a peer's conversion of
the genotypes nor our decoding of a .pgen is counted.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import PEER_PYTHON, RSCRIPT, THREADS, measure, print_table, workload
from genoprofile.methods.base import Training, fit_each

METHODS = {
    "lasso": gp.PenalizedRegression(),
    "triple": gp.PenalizedRegression(coding="triple"),
    "GeneRaVE": gp.GeneRaVE(),
    "HyperLasso": gp.HyperLasso(),
}
INPUTS = {job: ["mid"] for job in [*METHODS, "study"]} | {
    "dosages": ["imputed"],
    "linear": ["poly30", "poly1000", "poly10000"],
    "cox": ["example"],
    "growth": ["30000"],
}
R_PEER = """
arguments <- commandArgs(TRUE); setwd(arguments[1]); cores <- as.integer(arguments[2])
people <- read.csv("people.csv"); y <- as.numeric(people$outcome); n <- length(y)
train <- seq_len(floor(0.8 * n)); test <- setdiff(seq_len(n), train)
variants <- file.size("bytes.bk") / n
suppressMessages(library(bigstatsr)); options(bigstatsr.check.parallel.blas = FALSE)
G <- FBM.code256(n, variants, code = 0:255 / 127, backingfile = "bytes", create_bk = FALSE)
set.seed(1)
if (arguments[3] == "cox") {
    x <- G[]
    doParallel::registerDoParallel(cores)
    took <- system.time(fit <- glmnet::cv.glmnet(x[train, ], survival::Surv(people$time, y)[train],
        family = "cox", parallel = TRUE))
    scores <- predict(fit, x[test, ], s = "lambda.min")
} else {
    solver <- if (arguments[3] == "linear") big_spLinReg else big_spLogReg
    took <- system.time(fit <- solver(G, y[train], ind.train = train, ncores = cores))
    scores <- predict(fit, G, ind.row = test)
}
writeLines(format(as.numeric(scores), digits = 10), "scores.txt")
cat(sprintf('{"seconds": %f}\\n', took[["elapsed"]]))
"""
ADELIE = """
import json, os, sys, time
import adelie, numpy as np
os.chdir(sys.argv[1]); cores = int(sys.argv[2])
y = np.genfromtxt("people.csv", delimiter=",", names=True)["outcome"]; n = int(0.8 * len(y))
calls = (np.fromfile("bytes.bk", np.uint8).reshape(-1, len(y)).T // 127).astype(np.int8)
file = adelie.io.snp_unphased("train.snpdat"); file.write(np.asfortranarray(calls[:n]))
X = adelie.matrix.snp_unphased(file, n_threads=cores)
options = {"n_threads": cores, "progress_bar": False}
start = time.perf_counter()
glm = adelie.glm.gaussian(y[:n].copy())
fit = adelie.cv_grpnet(X, glm, n_folds=10, seed=1, **options).fit(X, glm, **options)
print(json.dumps({"seconds": time.perf_counter() - start}))
weights = fit.betas[-1].toarray()[0]
np.savetxt("scores.txt", calls[n:, weights != 0] @ weights[weights != 0])
"""


def cohort_of(job: str, name: str) -> gp.Cohort:
    if job == "growth":
        people = gp.simulate.genotypes(samples=int(name) * 5 // 4, variants=20_000)
        return gp.simulate.liability(people, causal=100).cohort
    prefix = workload(name)
    if job == "dosages":
        return gp.read(prefix.with_suffix(".pgen"))
    if job == "linear":
        trait = {"phenotypes": prefix.with_suffix(".pheno"), "outcome": "trait"}
        return gp.read(prefix.with_suffix(".bed"), **trait)
    cohort = gp.read(prefix.with_suffix(".bed"))
    return gp.simulate.time_to_event(cohort, causal=10).cohort if job == "cox" else cohort


def split(cohort: gp.Cohort) -> tuple[gp.Cohort, gp.Cohort]:
    is_training = np.arange(cohort.shape[0]) < int(0.8 * cohort.shape[0])
    return cohort.filter_samples(is_training), cohort.filter_samples(~is_training)


def fit_here(job: str, name: str, prepare: str) -> None:
    training, tested = split(cohort := cohort_of(job, name))
    if job == "study":
        study(cohort)
        return
    training.genotypes.cached().moments(THREADS)
    start = time.perf_counter()
    method = METHODS.get(job, METHODS["lasso"])
    model = method.fit(training, threads=THREADS, prepare=prepare == "default")
    seconds = time.perf_counter() - start
    value = tested.observed()[1].measure(model.predict(tested)["score"].to_numpy()).value
    print(json.dumps({"seconds": seconds, "value": value, "variants": len(model.variants)}))


def study(cohort: gp.Cohort) -> None:
    rng, people = np.random.default_rng(0), cohort.shape[0]
    repeats = [rng.permutation(people) % 5 for _ in range(3)]
    views = [cohort.filter_samples(folds != fold) for folds in repeats for fold in range(5)]
    trainings = [Training.of(view, THREADS) for view in [*views, cohort]]
    start = time.perf_counter()
    for method in gp.PenalizedRegression(alpha="auto"), METHODS["triple"], METHODS["GeneRaVE"]:
        fit_each(method.for_study(cohort)[0] or method, trainings)
    print(json.dumps({"seconds": time.perf_counter() - start}))


def ours(job: str, name: str, prepare: str = "bare", **environment: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benches.peers.penalized", "--fit", job, name, prepare]
    return measure(command, **environment)


def fastest_peer(job: str, name: str) -> tuple[str, dict[str, float]]:
    cohort, found = cohort_of(job, name), {}
    peers = {"glmnet" if job == "cox" else "bigstatsr": (RSCRIPT, R_PEER)}
    peers |= {"adelie": (PEER_PYTHON, ADELIE)} if job == "linear" else {}
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "bytes.bk").open("wb") as file:
            for rows in np.array_split(np.arange(cohort.shape[1]), cohort.shape[1] // 1000):
                dosages = cohort.take_variants(rows).to_numpy(dosages=True)
                filled = np.where(np.isnan(dosages), np.nanmean(dosages, axis=0), dosages)
                file.write(np.rint(127 * filled.T).astype(np.uint8).tobytes())
        people = cohort.samples.select(pl.col("^(outcome|time)$").cast(pl.Float64))
        people.write_csv(Path(folder, "people.csv"))
        for peer, (program, source) in peers.items():
            (script := Path(folder, "fit")).write_text(source)
            if result := measure([program, script, folder, THREADS, job]):
                scores, outcome = (
                    np.loadtxt(Path(folder, "scores.txt")),
                    split(cohort)[1].observed()[1],
                )
                found[peer] = result | {"value": outcome.measure(scores).value}
    return min(found.items(), key=lambda item: item[1]["seconds"], default=("", {}))


def compare(job: str, name: str, with_peer: bool) -> dict[str, object]:
    # The first run also brings the file into the page cache.
    default, bare = ours(job, name, "default"), ours(job, name)
    avx2, (peer_name, peer) = ours(job, name, GENOPROFILE_SIMD="avx2"), ("", {})
    if job == "growth":
        peer_name, peer = "a quarter of the people", ours(job, str(int(name) // 4))
    elif job in METHODS and job != "lasso":
        peer_name, peer = "our lasso", ours("lasso", name)
    elif with_peer and job != "study":
        peer_name, peer = fastest_peer(job, name)
    return {
        "job": job,
        "input": name,
        "peer": peer_name,
        "peer s": peer.get("seconds"),
        "our s": bare["seconds"],
        "default s": default["seconds"],
        "AVX2 s": avx2["seconds"],
        "ratio": peer["seconds"] / bare["seconds"] if peer else None,
        "AVX2 ratio": peer["seconds"] / avx2["seconds"] if peer else None,
        "private MB": bare["memory"],
        "peer metric": f"{peer['value']:.4f}" if peer else None,
        "our metric": f"{bare['value']:.4f}" if "value" in bare else None,
        "variants": bare.get("variants"),
    }


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[:1] == ["--fit"]:
        fit_here(*words[1:])
    else:
        names = [word for word in words if word not in [*INPUTS, "--no-peer"]]
        jobs = [job for job in INPUTS if job in words] or list(METHODS if names else INPUTS)
        each = ((job, name) for job in jobs for name in names or INPUTS[job])
        print_table([compare(job, name, "--no-peer" not in words) for job, name in each])
