"""Frequencies and scores from .pgen and BGEN, beside PLINK 2.

    python -m benches.peers.dosages [--no-peer] [JOB ...]

PLINK is timed as a whole process. Ours is timed twice: from `read` to the result within Python, and
as a whole process, which includes starting Python.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import THREADS, WORK, best_of, measure, print_table, run, workload

PLINK = ["plink2", "--threads", THREADS, "--memory", 4000]
COMMAND = [sys.executable, "-m", "genoprofile"]
HAS_PEER = "--no-peer" not in sys.argv
OUT = WORK / "dosages"
type Row = dict[str, object]


def fileset(name: str, suffix: str) -> Path:
    prefix = workload(name)
    path = prefix.with_suffix(suffix)
    if not path.exists():
        source = plink_input(prefix.with_suffix(".bgen" if name == "imputed" else ".bed"))
        assert run([*PLINK, *source, "--make-pgen", "--out", prefix]), "this needs plink2"
    return path


def plink_input(path: Path) -> list[object]:
    if path.suffix == ".bgen":
        return ["--bgen", path, "ref-last", "--sample", path.with_suffix(".sample")]
    return [f"--{path.suffix[1]}file", path.with_suffix("")]


def frequencies_of(path: str) -> Any:
    return gp.read(path, threads=THREADS).genotypes.moments(THREADS).frequencies


def scores_of(path: str, weights: str) -> Any:
    return gp.read_score(weights).predict(gp.read(path, threads=THREADS), threads=THREADS)


def timed(
    job: str, work: Callable[..., Any], inputs: list[Path], ours: list[object], theirs: list[object]
) -> Row:
    child = [sys.executable, "-m", "benches.peers.dosages", "--child", work.__name__, *inputs]
    within, narrow, whole = measure(child), measure(child, GENOPROFILE_SIMD="avx2"), run(ours)
    assert whole
    row: Row = {"job": job, "Python, s": within["seconds"], "AVX2, s": narrow["seconds"]}
    row |= {"process, s": whole.seconds, "memory, MB": whole.private_mb}
    peer = [*PLINK, *plink_input(inputs[0]), *theirs, "--out", OUT]
    if HAS_PEER and (other := run(peer, OPENBLAS_NUM_THREADS=str(THREADS))):
        row |= {"PLINK 2, s": other.seconds, "ratio": other.seconds / within["seconds"]}
        row["ratio, process"] = other.seconds / whole.seconds
    return row


def frequencies(name: str) -> Row:
    path = fileset(name, ".pgen")
    code = f"import genoprofile as gp; gp.read({str(path)!r}).genotypes.moments({THREADS})"
    ours: list[object] = [sys.executable, "-c", code]
    row = timed(f"Frequencies, {path.name}", frequencies_of, [path], ours, ["--freq"])
    if "ratio" in row:
        expected = pl.read_csv(f"{OUT}.afreq", separator="\t")["ALT_FREQS"].to_numpy()
        row["check"] = f"within {np.abs(frequencies_of(str(path)) - expected).max():.0e}"
    return row


def write_weights(path: Path) -> Path:
    """A score of every variant."""
    sites = gp.read(path).variants.select(pl.col("variant_id").alias("rsID"), "effect_allele")
    weights = np.random.default_rng(0).normal(0, 0.01, len(sites)).round(6)
    sites.with_columns(effect_weight=weights).write_csv(f"{OUT}.weights", separator="\t")
    return Path(f"{OUT}.weights")


def score(suffix: str) -> Row:
    path = fileset("imputed", suffix)
    weights = write_weights(path)
    ours = [*COMMAND, "predict", weights, path, "--out", f"{OUT}.tsv", "--overwrite"]
    theirs: list[object] = ["--score", weights, "header", "cols=scoresums"]
    row = timed(
        f"One score, {path.name}", scores_of, [path, weights], [*ours, "--threads", THREADS], theirs
    )
    if "ratio" in row:
        expected = pl.read_csv(f"{OUT}.sscore", separator="\t")["SCORE1_SUM"].to_numpy()
        found = pl.read_csv(f"{OUT}.tsv", separator="\t")["score"].to_numpy()
        row["check"] = f"within {np.abs(found - expected).max() / expected.std():.0e} SD"
    return row


def capped() -> Row:
    """Scores and tests the imputed BGEN, repeated until it is three times a limit on memory."""
    path, large, cap = fileset("imputed", ".bgen"), Path(f"{OUT}.large.bgen"), 600 << 20
    content = path.read_bytes()
    start, sites = (
        4 + int.from_bytes(content[:4], "little"),
        int.from_bytes(content[8:12], "little"),
    )
    copies = 1 + 3 * cap // len(content)
    with large.open("wb") as file:
        file.write(content[:8] + (copies * sites).to_bytes(4, "little") + content[12:start])
        file.writelines([memoryview(content)[start:]] * copies)
    weights = write_weights(large)
    limit, sample = ["prlimit", f"--data={cap}", *COMMAND], path.with_suffix(".sample")
    options = [large, "--sample-file", sample, "--out", f"{OUT}.tsv", "--overwrite"]
    row: Row = {"job": f"A BGEN of {large.stat().st_size / 1e6:,.0f} MB, within {cap / 1e6:.0f} MB"}
    ended = {
        "predict": run([*limit, "predict", weights, *options, "--threads", THREADS]),
        "associate": run([*limit, "associate", *options, "--threads", THREADS]),
    }
    large.unlink()
    told = [
        f"{name} {result.seconds:.1f} s, {result.private_mb:.0f} MB" if result else f"{name} failed"
        for name, result in ended.items()
    ]
    return row | {"check": "; ".join(told)}


JOBS: dict[str, Callable[[], Row]] = {
    "frequencies": partial(frequencies, "mid"),
    "frequencies-imputed": partial(frequencies, "imputed"),
    "score": partial(score, ".bgen"),
    "score-pgen": partial(score, ".pgen"),
    "capped": capped,
}

if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--no-peer"]
    if words[:1] == ["--child"]:
        print(json.dumps({"seconds": best_of(3, partial(globals()[words[1]], *words[2:]))[0]}))
    else:
        print_table([JOBS[name]() for name in words or JOBS])
