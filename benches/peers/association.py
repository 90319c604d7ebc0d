"""Single-variant tests, quality control, clumping, kinship and components beside their peers.

    python -m benches.peers.association [JOB[:WORKLOAD] ...] [--no-peer]

A peer's time is that of its whole process, except bigsnpr's, which is of the call alone, on the one
core that it allows itself on a machine of two. `our s` is from the path of the .bed to the result,
in a fresh Python after its imports; `command s` is the whole command, which also starts Python and
writes its tables. The peer of the score test is an approximate Wald test, so the two agree loosely.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import RSCRIPT, THREADS, measure, print_table, run, workload
from genoprofile.io.tables.reader import read_table

BIGSNPR = """
arguments <- commandArgs(TRUE)
suppressMessages(library(bigsnpr))
study <- bed(arguments[1])
varying <- which(bed_MAF(study)$mac > 0)
took <- system.time(found <- bed_randomSVD(study, ind.col = varying, k = 10))
write.table(found$u, arguments[2], row.names = FALSE, quote = FALSE)
cat(sprintf('{"seconds": %f}\n', took[["elapsed"]]))
"""
CHEAP_QC = "qc --tables-only --skip-kinship --skip-components --out ours"


def column(path: Path, name: str) -> np.ndarray:
    return read_table(path)[name].cast(pl.Float64, strict=False).to_numpy()


def p_values(ours: str, name: str, theirs: str, their_name: str = "P") -> Callable[[Path], str]:
    def compare(folder: Path) -> str:
        logs = np.log10([column(folder / ours, name), column(folder / theirs, their_name)])
        errors = np.abs(logs[0] - logs[1])[logs[1] > -300] / (1 - logs[1][logs[1] > -300])
        return f"log p within {np.nanmax(errors):.1g}"

    return compare


def shared(ours: set[object], theirs: set[object], noun: str) -> str:
    return f"{len(ours & theirs):,} of {len(ours | theirs):,} {noun} shared"


def clumps(folder: Path) -> str:
    ours, theirs = read_table(folder / "ours.tsv"), read_table(folder / "peer.clumped")
    return shared(set(ours["variant_id"]), set(theirs["SNP"]), "index variants")


def pairs(folder: Path) -> str:
    ours = pl.read_csv(folder / "ours.tsv", separator="\t")["sample_id_1", "sample_id_2"]
    theirs = pl.read_csv(folder / "peer.kin0", separator="\t")["IID2", "IID1"]
    return shared(set(ours.rows()), set(theirs.rows()), "pairs")


def components(folder: Path) -> str:
    ours = read_table(folder / "ours.tsv")[:, 2:].cast(pl.Float64).to_numpy()
    theirs = read_table(folder / "peer.tsv").cast(pl.Float64).to_numpy()
    return f"least |r| {np.abs(np.corrcoef(ours.T, theirs.T).diagonal(10)).min():.6f}"


@dataclass(frozen=True)
class Job:
    workload: str
    call: Callable[[gp.Cohort], object]
    command: str
    peer: str = ""
    compare: Callable[[Path], str] | None = None


GLM = "--covar covariates.tsv --glm hide-covar omit-ref"
JOBS = {
    "wald": Job(
        "mid",
        lambda cohort: gp.associate(cohort, threads=THREADS),
        "associate --covariate-table covariates.tsv --out ours.tsv",
        f"plink2 {GLM}",
        p_values("ours.tsv", "p_value", "peer.PHENO1.glm.logistic.hybrid"),
    ),
    "score": Job(
        "mid",
        lambda cohort: gp.associate(cohort, "score", threads=THREADS),
        "associate --test score --covariate-table covariates.tsv --out ours.tsv",
        f"plink2 {GLM} cc-residualize",
        p_values("ours.tsv", "p_value", "peer.PHENO1.glm.logistic.hybrid"),
    ),
    "allelic": Job(
        "celiac",
        lambda cohort: gp.associate(cohort, "allelic", threads=THREADS),
        "associate --test allelic --out ours.tsv",
        "plink1.9 --assoc",
        p_values("ours.tsv", "p_value", "peer.assoc"),
    ),
    "counts": Job(
        "celiac",
        lambda cohort: gp.qc(cohort, kinship=None, components=False, threads=THREADS),
        CHEAP_QC,
        "plink2 --freq --missing --hardy",
        p_values("ours.variants.tsv", "hwe_p", "peer.hardy"),
    ),
    "clump": Job(
        "mid",
        lambda cohort: gp.clump(cohort, "tests.tsv", measure="haplotypes", threads=THREADS),
        "clump --statistics tests.tsv --measure haplotypes --out ours.tsv",
        "plink1.9 --clump tests.tsv --clump-p1 1 --clump-p2 1 --clump-r2 0.2 --clump-kb 500",
        clumps,
    ),
    "kinship": Job(
        "mid",
        lambda cohort: gp.kinship(cohort, threshold=0.0442, threads=THREADS),
        "kinship --threshold 0.0442 --out ours.tsv",
        "plink2 --make-king-table --king-table-filter 0.0442",
        pairs,
    ),
    "pca": Job(
        "pops",
        lambda cohort: gp.pca(cohort, threads=THREADS),
        "pca --out ours.tsv",
        "bigsnpr",
        components,
    ),
    "qc": Job(
        "celiac", lambda cohort: gp.qc(cohort, threads=THREADS), "qc --tables-only --out ours"
    ),
    "c+t": Job("celiac", lambda cohort: gp.ClumpThreshold().fit(cohort, threads=THREADS), ""),
}


def time_here(name: str, bed: str) -> None:
    job = JOBS[name]
    for export in ("read", "associate", "qc", "clump", "ClumpThreshold"):
        getattr(gp, export)
    start = time.perf_counter()
    job.call(gp.read(bed, covariate_table="covariates.tsv" if "covar" in job.command else None))
    print(json.dumps({"seconds": time.perf_counter() - start}))


def quickest(command: list[object], repeats: int, **environment: str) -> tuple[float, float] | None:
    """The least seconds of a whole process, and its peak of private memory."""
    results = list(filter(None, (run(command, **environment) for _ in range(repeats))))
    return min((result.seconds, result.private_mb) for result in results) if results else None


def reported(command: list[object], repeats: int, **environment: str) -> tuple[float, float] | None:
    """The same, with the seconds that the process prints."""
    results = list(filter(None, (measure(command, **environment) for _ in range(repeats))))
    return min((result["seconds"], result["memory"]) for result in results) if results else None


def prepare(name: str, bed: Path) -> None:
    cohort = gp.read(bed)
    if name == "clump":
        # Distinct p-values, since the two programs break ties differently.
        tests, rank = gp.associate(cohort, "trend"), pl.col("p_value").rank("ordinal") / pl.len()
        tests.drop_nulls("p_value").select(SNP="variant_id", P=rank).write_csv(
            "tests.tsv", separator="\t"
        )
    rng, is_case = np.random.default_rng(0), cohort.samples["outcome"].to_numpy()
    values = {f"c{place}": rng.normal(0.1 * is_case).round(4) for place in range(10)}
    ids = cohort.samples.select(FID="family_id", IID="sample_id")
    ids.with_columns(**values).write_csv("covariates.tsv", separator="\t")
    Path("peer.R").write_text(BIGSNPR)


def compare(word: str, with_peer: bool) -> dict[str, object]:
    name, _, chosen = word.partition(":")
    job = JOBS[name]
    prefix = workload(chosen or job.workload).resolve()
    bed, peer, whole = prefix.with_suffix(".bed"), None, None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        prepare(name, bed)
        if with_peer and job.peer == "bigsnpr":
            peer = reported([RSCRIPT, "peer.R", bed, "peer.tsv"], 1)
        elif with_peer and job.peer:
            rest = ["--bfile", prefix, "--threads", THREADS, "--out", "peer"]
            peer = quickest([*job.peer.split(), *rest], 1 if name in ("wald", "kinship") else 2)
        call: list[object] = [
            sys.executable,
            "-m",
            "benches.peers.association",
            "--time",
            name,
            bed,
        ]
        ours, avx2 = reported(call, 3), reported(call, 2, GENOPROFILE_SIMD="avx2")
        assert ours and avx2
        if job.command:
            rest = [bed, "--threads", THREADS, "--overwrite"]
            whole = quickest([sys.executable, "-m", "genoprofile", *job.command.split(), *rest], 2)
        return {
            "job": name,
            "input": prefix.name,
            "peer": job.peer.split()[0] if peer else None,
            "peer s": peer and peer[0],
            "our s": ours[0],
            "ratio": peer and peer[0] / ours[0],
            "AVX2 s": avx2[0],
            "AVX2 ratio": peer and peer[0] / avx2[0],
            "command s": whole and whole[0],
            "command ratio": peer and whole and peer[0] / whole[0],
            "private MB": max(ours[1], whole[1] if whole else 0),
            "agreement": job.compare(Path()) if peer and whole and job.compare else None,
        }


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_here(*sys.argv[2:])
    else:
        words = [word for word in sys.argv[1:] if word != "--no-peer"] or list(JOBS)
        print_table([compare(word, "--no-peer" not in sys.argv) for word in words])
