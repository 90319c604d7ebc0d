"""Simulated genotypes beside NumPy and PLINK 2, and the cost of sampling a rare disease.

    python -m benches.peers.simulate [numpy] [plink] [rare] [variety]

Times within Python are the best of three calls. NumPy has one thread, so ours has one beside it.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import genoprofile as gp
from benches.harness import THREADS, best_of, measure, print_table, run

Row = dict[str, object]
draw = partial(gp.simulate.genotypes, samples=4000, variants=100_000, threads=THREADS)


def rare_disease(kind: str, **options: int) -> gp.simulate.Disease:
    simulator = getattr(gp.simulate, kind)
    return simulator(draw(samples=1), prevalence=0.001, threads=THREADS, **options)


def rare(make: Callable[..., gp.simulate.Disease], kind: str, **options: int) -> gp.Cohort:
    return make(kind, **options).sample(cases=2000, controls=2000, threads=THREADS)


VARIETY = {
    "2% missing": partial(draw, missing=0.02),
    "LD 0.8": partial(draw, ld=0.8),
    "11 populations": partial(draw, populations=11),
    "300 x 5,000": partial(draw, samples=300, variants=5000),
    "100,000 x 20,000": partial(draw, samples=100_000, variants=20_000),
    "400 x 1,000,000": partial(draw, samples=400, variants=1_000_000),
}
RARE = {
    f"{kind} of {causal}, {part}": partial(rare, make, kind, causal=causal)
    for kind, causal in [("risk", 10), ("liability", 30), ("liability", 300)]
    for part, make in [("sample alone", cache(rare_disease)), ("with set-up", rare_disease)]
}
OURS = {"plain": draw, "one thread": partial(draw, threads=1), **VARIETY, **RARE}


def time_here(job: str) -> None:
    seconds, shape = best_of(3, lambda: OURS[job]().shape)
    print(json.dumps({"seconds": seconds, "genotypes": shape[0] * shape[1]}))


def timed(job: str, **environment: str) -> dict[str, float]:
    return measure([sys.executable, "-m", "benches.peers.simulate", "--time", job], **environment)


def row(job: str, peer: str, peer_seconds: float, ours: dict[str, float], avx2: float) -> Row:
    return {
        "job": job,
        "peer": peer,
        "peer s": peer_seconds,
        "our s": ours["seconds"],
        "ratio": peer_seconds / ours["seconds"],
        "AVX2 ratio": peer_seconds / avx2,
        "private MB": ours["memory"],
    }


def mean_square_error(frequencies: np.ndarray, maf: np.ndarray, samples: int) -> float:
    """Near 1 if the frequencies stray from those asked for as far as sampling makes them."""
    return float(((frequencies - maf) ** 2 / (maf * (1 - maf) / (2 * samples))).mean())


def beside_numpy() -> list[Row]:
    rng, share = np.random.default_rng(0), 10
    maf = rng.uniform(0.05, 0.5, 100_000 // share)
    # One frequency to a row is the order in which NumPy is fastest.
    seconds, theirs = best_of(1, lambda: rng.binomial(2, maf[:, None], (len(maf), 4000)))
    ours = draw(variants=len(maf), maf=maf).to_numpy().T
    errors = [mean_square_error(counts.mean(axis=1) / 2, maf, 4000) for counts in (theirs, ours)]
    avx2 = timed("one thread", GENOPROFILE_SIMD="avx2")["seconds"]
    peer = f"NumPy binomial ({share} x a tenth)"
    speed = row("4,000 x 100,000, one thread", peer, seconds * share, timed("one thread"), avx2)
    return [speed | {"results": "squared z of frequencies: {:.3f}, ours {:.3f}".format(*errors)}]


def beside_plink() -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for samples, variants in (4000, 100_000), (100_000, 20_000):
            out = ["--out", Path(folder, "cohort"), "--threads", THREADS]
            peer = run(["plink2", "--dummy", samples, variants, 0, "--make-bed", *out])
            size = ["--samples", samples, "--variants", variants, "--disease", "none"]
            command = [sys.executable, "-m", "genoprofile", "simulate", *size, *out, "--overwrite"]
            ours, avx2 = run(command), run(command, GENOPROFILE_SIMD="avx2")
            if peer and ours and avx2:
                figures = {"seconds": ours.seconds, "memory": ours.private_mb}
                job = f"{samples:,} x {variants:,}, command to .bed"
                rows.append(row(job, "plink2 --dummy", peer.seconds, figures, avx2.seconds))
    return rows


def beside_plain(jobs: dict[str, Callable[[], gp.Cohort]], title: str) -> list[Row]:
    plain, rows = timed("plain"), []
    for job in jobs:
        ours, avx2 = timed(job), timed(job, GENOPROFILE_SIMD="avx2")
        scaled = plain["seconds"] * ours["genotypes"] / plain["genotypes"]
        rows.append(row(title + job, "as many plain genotypes", scaled, ours, avx2["seconds"]))
    return rows


JOBS = {
    "numpy": beside_numpy,
    "plink": beside_plink,
    "rare": partial(beside_plain, RARE, "2,000 + 2,000 at prevalence 0.001, "),
    "variety": partial(beside_plain, VARIETY, ""),
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_here(sys.argv[2])
    else:
        print_table([row for job in sys.argv[1:] or JOBS for row in JOBS[job]()])
