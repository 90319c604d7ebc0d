"""Frequencies and scores from .pgen and BGEN, beside PLINK 2.

    python -m benches.peers.dosages [--no-peer] [JOB ...]

PLINK is timed as a whole process. Ours is timed twice: from `read` to the result within Python, and
as a whole process, which includes starting Python.
"""

import json
import struct
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import THREADS, WORK, best_of, measure, print_table, run, workload
from genoprofile import _core
from genoprofile.runtime import Task

PLINK = ["plink2", "--threads", THREADS, "--memory", 4000]
COMMAND = [sys.executable, "-m", "genoprofile"]
HAS_PEER = "--no-peer" not in sys.argv
# Polars reserves about half of this, which it leaves untouched.
MEMORY_CAP = 800_000_000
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


def write_weights(path: Path, *, by_place: bool = False) -> Path:
    """A score of every variant, named by its ID or by its place."""
    sites = gp.read(path).variants
    weights = np.random.default_rng(0).normal(0, 0.01, len(sites)).round(6)
    table = sites.select(rsID="variant_id", effect_allele="effect_allele", effect_weight=weights)
    if by_place:
        places = sites.select("other_allele", chr_name="chrom", chr_position="pos")
        table = table.drop("rsID").hstack(places)
    table.write_csv(f"{OUT}.weights", separator="\t")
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


def write_repeated(path: Path, large: Path, copies: int) -> None:
    """Each copy of a variant lies one base further on, and so is another variant."""
    content, file = bytearray(path.read_bytes()), _core.stores.BgenFile(path)
    places = file.list_all(Task("Listing variants"))["starts"].tolist()
    for _ in "id", "rsid", "chromosome":
        places = [at + 2 + int.from_bytes(content[at : at + 2], "little") for at in places]
    struct.pack_into("<I", content, 8, copies * file.sites)
    with large.open("wb") as out:
        out.write(content[: file.first_site])
        for _ in range(copies):
            out.write(memoryview(content)[file.first_site :])
            for at in places:
                struct.pack_into("<I", content, at, struct.unpack_from("<I", content, at)[0] + 1)


def capped(command: str, *given: str) -> Row:
    """On the imputed BGEN, repeated until it is three times a limit on the process's data."""
    path, large = fileset("imputed", ".bgen"), Path(f"{OUT}.large.bgen")
    write_repeated(path, large, 1 + 3 * MEMORY_CAP // path.stat().st_size)
    size = large.stat().st_size
    weights = [write_weights(large, by_place=True)] if command == "predict" else []
    limited = ["prlimit", f"--data={MEMORY_CAP}", *COMMAND, command, *weights, large, *given]
    options = ["--sample-file", path.with_suffix(".sample"), "--threads", THREADS]
    result = run([*limited, *options, "--out", f"{OUT}.tsv", "--overwrite"])
    large.unlink()
    job = f"{command} on a BGEN of {size / 1e6:,.0f} MB, within {MEMORY_CAP / 1e6:,.0f} MB"
    if result is None:
        return {"job": job, "check": "failed"}
    return {"job": job, "process, s": result.seconds, "memory, MB": result.private_mb}


JOBS: dict[str, Callable[[], Row]] = {
    "frequencies": partial(frequencies, "mid"),
    "frequencies-imputed": partial(frequencies, "imputed"),
    "score": partial(score, ".bgen"),
    "score-pgen": partial(score, ".pgen"),
    "capped-score": partial(capped, "predict"),
    "capped-tests": partial(capped, "associate", "--no-prepare"),
}

if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--no-peer"]
    if words[:1] == ["--child"]:
        print(json.dumps({"seconds": best_of(3, partial(globals()[words[1]], *words[2:]))[0]}))
    else:
        print_table([JOBS[name]() for name in words or JOBS])
