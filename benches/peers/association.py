"""Single-variant tests, quality control, clumping, kinship and components beside their peers.

    python -m benches.peers.association [JOB[:WORKLOAD] ...] [--no-peer]

A peer's time is that of its whole process, except bigsnpr's, which is of the call alone, on the one
core that it allows itself on a machine of two. `our s` is from the path of the .bed to the result,
in a fresh Python after its imports; `command s` is the whole command, which also starts Python and
writes its tables. The peer of the score test is an approximate Wald test, so the two agree loosely.
Tests run with `prepare=False`, and `default s` is the same call with the recipe. R's coxph is timed
on 500 variants, and scaled to all. BOLT-LMM takes minutes. `mixed20` is held against `mixed`.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import ROOT, RSCRIPT, THREADS, measure, print_table, run, workload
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
COXPH = """
library(survival)
people <- read.delim("people.tsv")
variants <- grep("^v", names(people), value = TRUE)
covariates <- as.matrix(people[grep("^c", names(people))])
fit <- function(v) coef(summary(coxph(Surv(time, event) ~ people[[v]] + covariates, people)))[1, ]
took <- system.time(found <- t(sapply(variants, fit)))
write.table(data.frame(variant_id = variants, b = found[, 1], s = found[, 3]), "peer.tsv",
            sep = "\\t", row.names = FALSE, quote = FALSE)
cat(sprintf('{"seconds": %f}\n', took[["elapsed"]]))
"""
COX_VARIANTS = 500
CHEAP_QC = "qc --tables-only --skip-kinship --skip-components --out ours"


def column(path: Path, name: str) -> np.ndarray:
    return read_table(path)[name].cast(pl.Float64, strict=False).to_numpy()


def p_values(ours: str, name: str, theirs: str, their_name: str = "P") -> Callable[[Path], str]:
    def compare(folder: Path) -> str:
        logs = np.log10([column(folder / ours, name), column(folder / theirs, their_name)])
        errors = np.where(logs[1] > -300, np.abs(logs[0] - logs[1]) / (1 - logs[1]), np.nan)
        table, rest = read_table(folder / ours), ""
        if "saddlepoint" in table:
            is_skewed = (table["saddlepoint"].cast(pl.String) == "true").to_numpy()
            errors, rest = errors[~is_skewed], f", but for {is_skewed.sum()} saddlepoint tails"
        return f"log p within {np.nanmax(errors):.1g}{rest}"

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


def hazards(folder: Path) -> str:
    ours = pl.read_csv(folder / "ours.tsv", separator="\t", null_values="NA")
    both = ours.join(pl.read_csv(folder / "peer.tsv", separator="\t"), "variant_id")
    common = both.filter(pl.col("frequency").is_between(0.05, 0.95))
    return f"beta within {((common['beta'] - common['b']) / common['s']).abs().max():.2g} SE"


def power(folder: Path) -> str:
    """The mean chi-square at the causal variants, and on the chromosomes that have none."""
    ours = pl.read_csv(folder / "ours.tsv", separator="\t", null_values="NA")
    theirs = pl.read_csv(folder / "peer.tsv", separator="\t")
    both = ours.join(theirs, left_on="variant_id", right_on="SNP")
    causal = both.filter(pl.col("variant_id").is_in((folder / "causal.txt").read_text().split()))
    means = [
        "{:.2f} against {:.2f}".format(*part["statistic", "CHISQ_BOLT_LMM"].mean().row(0))
        for part in (causal, both.filter(pl.col("chrom") >= 17))
    ]
    return f"chi-square {means[0]} at causal variants, {means[1]} at null ones"


def first_trait(folder: Path) -> str:
    table = pl.scan_csv(folder / "ours.tsv", separator="\t", null_values="NA")
    table.filter(outcome="t0").sink_csv(folder / "first.tsv", separator="\t")
    return p_values("first.tsv", "p_value", "peer.t0.glm.linear")(folder)


@dataclass(frozen=True)
class Job:
    workload: str
    call: Callable[..., object]
    command: str
    peer: str = ""
    compare: Callable[[Path], str] | None = None
    reading: dict[str, str] = field(default_factory=dict)
    suffix: str = ".bed"


def gwas(
    workload: str, test: str, peer: str, compare: Callable[[Path], str] | None, **reading: str
) -> Job:
    """`reading` holds options of `gp.read`, but for a `suffix` and a table of `outcomes`."""
    suffix = reading.pop("suffix", ".bed")
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in reading.items())
    bare = "" if test == "mixed" else "--no-prepare"
    call = partial(gp.associate, test=test, outcomes=reading.pop("outcomes", None), threads=THREADS)
    command = f"associate --test {test} {options} {bare} --out ours.tsv"
    return Job(workload, call, command, peer, compare, reading, suffix)


GLM = "--covar covariates.tsv --glm hide-covar omit-ref"
BOLT = (
    "bolt --lmm --LDscoresUseChip --phenoFile=phenotypes.tsv --phenoCol=trait --verboseStats "
    "--statsFile=peer.tsv"
)
LOGISTIC = p_values("ours.tsv", "p_value", "peer.PHENO1.glm.logistic.hybrid")
ADJUSTED = {"covariate_table": "covariates.tsv"}
TRAIT = {"phenotypes": "phenotypes.tsv", "outcome": "trait"}
EVENT = {"phenotypes": "phenotypes.tsv", "outcome": "event", "time": "time"}
JOBS = {
    "wald": gwas("mid", "logistic", f"plink2 {GLM}", LOGISTIC, **ADJUSTED),
    "score": gwas("mid", "score", f"plink2 {GLM} cc-residualize", LOGISTIC, **ADJUSTED),
    "dosages": gwas(
        "imputed",
        "logistic",
        f"plink2 {GLM}",
        p_values("ours.tsv", "p_value", "peer.status.glm.logistic.hybrid"),
        suffix=".pgen",
        **ADJUSTED,
    ),
    "linear": gwas(
        "mid",
        "linear",
        f"plink2 --pheno phenotypes.tsv --pheno-name trait {GLM}",
        p_values("ours.tsv", "p_value", "peer.trait.glm.linear"),
        **ADJUSTED | TRAIT,
    ),
    "linear50": gwas(
        "mid",
        "linear",
        f"plink2 --pheno traits50.tsv --no-psam-pheno {GLM}",
        first_trait,
        outcomes="traits50.tsv",
        **ADJUSTED,
    ),
    "cox": gwas("mid", "cox", "coxph", hazards, **ADJUSTED | EVENT),
    "mixed": gwas("families", "mixed", BOLT, power, **TRAIT),
    "mixed20": gwas("families", "mixed", "", None, outcomes="traits20.tsv"),
    "allelic": gwas(
        "celiac", "allelic", "plink1.9 --assoc", p_values("ours.tsv", "p_value", "peer.assoc")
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


def time_here(name: str, path: str, folder: str, recipe: str) -> None:
    job = JOBS[name]
    os.chdir(folder)
    for export in ("read", "associate", "qc", "clump", "ClumpThreshold"):
        getattr(gp, export)
    is_bare = recipe == "bare" and "--no-prepare" in job.command
    start = time.perf_counter()
    job.call(gp.read(path, **job.reading), **({"prepare": False} if is_bare else {}))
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
        tests, rank = (
            gp.associate(cohort, "trend", prepare=False),
            pl.col("p_value").rank("ordinal") / pl.len(),
        )
        tests.drop_nulls("p_value").select(SNP="variant_id", P=rank).write_csv(
            "tests.tsv", separator="\t"
        )
    rng, is_case = np.random.default_rng(0), cohort.samples["outcome"].to_numpy()
    values = {f"c{place}": rng.normal(0.1 * is_case).round(4) for place in range(10)}
    ids = cohort.samples.select(FID="family_id", IID="sample_id")
    ids.with_columns(**values).write_csv("covariates.tsv", separator="\t")
    Path("peer.R").write_text(COXPH if name == "cox" else BIGSNPR)
    if not bed.with_suffix(".pheno").exists():
        return
    phenotypes = pl.read_csv(bed.with_suffix(".pheno"), separator=" ")
    phenotypes.write_csv("phenotypes.tsv", separator="\t")
    Path("causal.txt").write_text(bed.with_suffix(".causal").read_text())
    genetic = np.loadtxt(bed.with_suffix(".genetic"))
    traits = {f"t{place}": rng.normal(genetic, 0.7).round(4) for place in range(50)}
    for count in (20, 50):
        ids.with_columns(**traits)[:, : 2 + count].write_csv(f"traits{count}.tsv", separator="\t")
    if name == "cox":
        some = cohort.take_variants(np.arange(0, cohort.shape[1], cohort.shape[1] // COX_VARIANTS))
        dosages = some.to_numpy(dosages=True)[:, :COX_VARIANTS]
        calls = pl.DataFrame(dosages, some.variants["variant_id"][:COX_VARIANTS].to_list())
        people = phenotypes["time", "event"].with_columns(**values).hstack(calls)
        people.write_csv("people.tsv", separator="\t")


def time_peer(name: str, prefix: Path) -> tuple[float, float] | None:
    job = JOBS[name]
    if job.peer == "bigsnpr":
        return reported([RSCRIPT, "peer.R", prefix.with_suffix(".bed"), "peer.tsv"], 1)
    if job.peer == "coxph":
        found, variants = reported([RSCRIPT, "peer.R"], 1), gp.read(f"{prefix}.bed").shape[1]
        return found and (found[0] * variants / COX_VARIANTS, found[1])
    if job.peer == BOLT:
        return quickest([*BOLT.split(), f"--bfile={prefix}", f"--numThreads={THREADS}"], 1)
    files = "--pfile" if job.suffix == ".pgen" else "--bfile"
    command = [*job.peer.split(), files, prefix, "--threads", THREADS, "--out", "peer"]
    return quickest(command, 1 if name in ("wald", "dosages", "linear50", "kinship") else 2)


def compare(word: str, with_peer: bool) -> dict[str, object]:
    name, _, chosen = word.partition(":")
    job = JOBS[name]
    prefix = workload(chosen or job.workload).resolve()
    path, whole, default = prefix.with_suffix(job.suffix), None, None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        prepare(name, prefix.with_suffix(".bed"))
        peer = time_peer(name, prefix) if with_peer and job.peer else None
        call = [sys.executable, "-m", "benches.peers.association", "--time", name, path, folder]
        repeats = 1 if name.startswith("mixed") else 2
        with chdir(ROOT):
            ours = reported([*call, "bare"], repeats)
            avx2 = reported([*call, "bare"], repeats, GENOPROFILE_SIMD="avx2")
            if "--no-prepare" in job.command:
                default = reported([*call, "default"], 1)
        assert ours and avx2
        if job.command:
            rest = [path, "--threads", THREADS, "--overwrite"]
            command = [sys.executable, "-m", "genoprofile", *job.command.split(), *rest]
            whole = quickest(command, repeats)
        return {
            "job": name,
            "input": prefix.name,
            "peer": job.peer.split()[0] if peer else None,
            "peer s": peer and peer[0],
            "our s": ours[0],
            "ratio": peer and peer[0] / ours[0],
            "default s": default and default[0],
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
