"""Reading and scoring, beside PLINK 2 and Polars.

    python -m benches.peers.input [vcf vcf-missing bcf csv letters score ...]

Against PLINK, whole processes are timed, so ours includes starting Python. Tables are timed within
one process. Every row compares results too.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import THREADS, WORK, Run, best_of, print_table, run, workload

PLINK = ["plink2", "--threads", THREADS, "--memory", 4000]
EXPORTS = {
    ".vcf.gz": ["--export", "vcf", "bgz"],
    ".bcf": ["--export", "bcf"],
}
type Row = dict[str, object]


def fastest(command: list[object], **environment: str) -> Run | None:
    runs = [result for _ in range(2) if (result := run(command, **environment))]
    return min(runs, key=lambda result: result.seconds, default=None)


def beside(job: str, ours: list[object], theirs: list[object] | None, peer: str) -> Row:
    best, narrow = fastest(ours), fastest(ours, GENOPROFILE_SIMD="avx2")
    assert best and narrow
    row: Row = {"job": job, "seconds": best.seconds, "memory, MB": best.private_mb}
    if theirs and (other := fastest(theirs)):
        row |= {"peer": peer, "peer, s": other.seconds, "ratio": other.seconds / best.seconds}
        row["ratio, AVX2"] = other.seconds / narrow.seconds
    return row


def reading(name: str, suffix: str) -> Row:
    prefix, out = workload(name), WORK / f"{name}-export"
    path = Path(f"{out}{suffix}")
    if not path.exists() and not run([*PLINK, "--bfile", prefix, *EXPORTS[suffix], "--out", out]):
        return {"job": f"{name}{suffix}: needs plink2"}
    imports = {
        ".vcf.gz": ["--vcf", path],
        ".bcf": ["--bcf", path],
    }[suffix]
    code = f"import genoprofile as gp; gp.read({str(path)!r}, threads={THREADS})"
    theirs = [*PLINK, *imports, "--out", WORK / "imported"]
    row = beside(
        f"Read {name}{suffix}", [sys.executable, "-c", code], theirs, f"plink2 {imports[0]}"
    )
    cohort, truth = gp.read(path), gp.read(prefix)
    is_equal = cohort.variants.equals(truth.variants) and np.array_equal(
        cohort.to_numpy(), truth.to_numpy()
    )
    return row | {
        "check": f"equal to the {truth.genotypes.packed_bytes / 1e6:.0f} MB .bed: {is_equal}"
    }


def table(words: list[str]) -> Row:
    cohort, path = gp.read(workload("example")), WORK / "example.csv"
    counts, names = cohort.to_numpy(), cohort.variants["variant_id"]
    columns = [
        pl.Series(name, words).gather(calls) for name, calls in zip(names, counts.T, strict=True)
    ]
    pl.DataFrame([*cohort.samples[["sample_id", "outcome"]], *columns]).write_csv(path)
    theirs, _ = best_of(10, lambda: pl.read_csv(path))
    ours, found = best_of(10, lambda: gp.read(path, threads=THREADS))
    is_swapped = (found.variants["effect_allele"] == "G").fill_null(False).to_numpy()
    is_equal = np.array_equal(found.to_numpy(), np.where(is_swapped, 2 - counts, counts))
    return {
        "job": f"Read a 4,000 x 1,000 CSV of {', '.join(words)}",
        "seconds": ours,
        "peer": "polars.read_csv",
        "peer, s": theirs,
        "ratio": theirs / ours,
        "check": f"equal to the .bed: {is_equal}",
    }


def scoring(name: str) -> Row:
    prefix, weights, out = workload(name), WORK / "weights.txt", WORK / "scores"
    variants = gp.read(prefix).variants
    variants.select(
        rsID="variant_id",
        # Half the weights are for the other allele, so that matching has work to do.
        effect_allele=pl.when(pl.int_range(pl.len()) % 2 == 0)
        .then("effect_allele")
        .otherwise("other_allele"),
        effect_weight=pl.Series(np.random.default_rng(0).normal(0, 0.01, len(variants))),
    ).write_csv(weights, separator="\t")
    ours = [sys.executable, "-m", "genoprofile", "predict", weights, f"{prefix}.bed", "--overwrite"]
    ours += ["--out", f"{out}.tsv", "--threads", THREADS]
    theirs = [
        *PLINK,
        "--bfile",
        prefix,
        "--score",
        weights,
        "header",
        "no-mean-imputation",
        "cols=scoresums",
        "--out",
        out,
    ]
    row = beside(f"Score {name}, every variant", ours, theirs, "plink2 --score")
    if "peer" not in row:
        return row
    found, expected = (pl.read_csv(f"{out}.{end}", separator="\t") for end in ("tsv", "sscore"))
    return row | {"check": f"within {(found['score'] - expected['SCORE1_SUM']).abs().max():.0e}"}


JOBS: dict[str, Callable[[], Row]] = {
    "vcf": partial(reading, "mid", ".vcf.gz"),
    "vcf-missing": partial(reading, "midmiss", ".vcf.gz"),
    "bcf": partial(reading, "mid", ".bcf"),
    "csv": partial(table, ["0", "1", "2"]),
    "letters": partial(table, ["GG", "AG", "AA"]),
    "score": partial(scoring, "celiac"),
    "score-missing": partial(scoring, "midmiss"),
    "score-tall": partial(scoring, "tall"),
}

if __name__ == "__main__":
    print_table([JOBS[name]() for name in sys.argv[1:] or JOBS])
