"""Many scores at once, beside PLINK 2; and `predict` on a small input.

    python -m benches.peers.scoring [--no-peer] [JOB ...]

PLINK is timed as a whole process. Ours is timed twice: from reading both files to the result within
Python, and as a command, which includes starting Python and writing the table.
"""

import json
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import THREADS, WORK, best_of, measure, print_table, run, workload
from benches.peers.dosages import COMMAND, HAS_PEER, PLINK, Row, fileset, plink_input

OUT = WORK / "scoring"
SCORES = 100


def scores_of(genotypes: str, weights: str) -> pl.DataFrame:
    return gp.score(weights, gp.read(genotypes, threads=THREADS), threads=THREADS)


def many(name: str, suffix: str) -> Row:
    path, weights, rng = fileset(name, suffix), f"{OUT}.weights", np.random.default_rng(0)
    sites = gp.read(path).variants
    # Half the weights are for the other allele, so that matching has work to do.
    allele = (
        pl.when(pl.int_range(pl.len()) % 2 == 0).then("effect_allele").otherwise("other_allele")
    )
    columns = {f"score{n}": rng.normal(0, 0.01, len(sites)).round(6) for n in range(SCORES)}
    sites.select(ID="variant_id", A1=allele, **columns).write_csv(weights, separator="\t")
    child = [sys.executable, "-m", "benches.peers.scoring", "--child", path, weights]
    within, narrow = measure(child), measure(child, GENOPROFILE_SIMD="avx2")
    options = ["--out", f"{OUT}.tsv", "--overwrite", "--threads", THREADS]
    whole = run([*COMMAND, "predict", weights, path, *options])
    assert whole
    row: Row = {"job": f"{SCORES} scores, {path.name}", "Python, s": within["seconds"]}
    row |= {"AVX2, s": narrow["seconds"], "command, s": whole.seconds, "MB": whole.private_mb}
    theirs = ["--score", weights, "header-read", "cols=scoresums", "no-mean-imputation"]
    peer = [
        *PLINK,
        *plink_input(path),
        *theirs,
        "--score-col-nums",
        f"3-{SCORES + 2}",
        "--out",
        OUT,
    ]
    if not (HAS_PEER and (other := run(peer, OPENBLAS_NUM_THREADS=str(THREADS)))):
        return row
    expected = pl.read_csv(f"{OUT}.sscore", separator="\t").select("^.*_SUM$").to_numpy().T
    found = pl.read_csv(f"{OUT}.tsv", separator="\t")["score"].to_numpy().reshape(SCORES, -1)
    return row | {
        "PLINK 2, s": other.seconds,
        "ratio": other.seconds / within["seconds"],
        "ratio, command": other.seconds / whole.seconds,
        "check": f"within {np.abs(found - expected).max() / expected.std(axis=1).min():.0e} SD",
    }


def small() -> Row:
    path = workload("small").with_suffix(".bed")
    gp.PenalizedRegression().fit(gp.read(path)).save(f"{OUT}.model", overwrite=True)
    command = [*COMMAND, "predict", f"{OUT}.model", path, "--out", f"{OUT}.tsv", "--overwrite"]
    seconds = min(result.seconds for _ in range(5) if (result := run(command)))
    return {"job": f"A saved lasso, {path.name}", "command, s": seconds}


JOBS: dict[str, Callable[[], Row]] = {
    "mid": partial(many, "mid", ".bed"),
    "missing": partial(many, "midmiss", ".bed"),
    "imputed": partial(many, "imputed", ".pgen"),
    "imputed-bgen": partial(many, "imputed", ".bgen"),
    "small": small,
}

if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--no-peer"]
    if words[:1] == ["--child"]:
        print(json.dumps({"seconds": best_of(2, partial(scores_of, *words[1:]))[0]}))
    else:
        print_table([JOBS[name]() for name in words or JOBS])
