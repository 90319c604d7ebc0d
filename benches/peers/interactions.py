"""Scans of pairs and triples beside PLINK's BOOST and BitEpi, and the forward search.

    python -m benches.peers.interactions [pairs] [triples] [search] [large] [--no-peer]

Our times include reading the files, but not starting Python, and are of the bare method but for
`default s`. PLINK ranks pairs by the same test.
BitEpi ranks triples by Gini purity, so its best 20 are looked for among our best 1,000.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import genoprofile as gp
from benches.harness import PEER_PYTHON, ROOT, SHARED, THREADS, measure, print_table, run, workload

GAMETES = SHARED / "data/pmlb-gametes/GAMETES_Epistasis_2-Way_1000atts_0.4H_EDM-1_EDM-1_1.tsv.gz"
OURS: dict[str, Callable[..., Any]] = {
    "pairs, interaction": lambda c, **options: gp.interactions(c, test="interaction", **options),
    "pairs, joint": lambda c, **options: gp.interactions(c, **options),
    "triples": lambda c, **options: gp.interactions(c, order=3, **options),
    "search": lambda c, **options: gp.OptimalAUC().fit(c, **options).sets,
}
GROUPS = {
    "pairs": [("pairs, interaction", "pairs"), ("pairs, joint", "pairs")],
    "triples": [("triples", "triples")],
    "search": [("search", "GAMETES"), ("search", "example"), ("search", "mid")],
    "large": [
        ("pairs, interaction", "midmiss"),
        *(("search", name) for name in ("midmiss", "tall", "celiac")),
    ],
}


def cohort_named(name: str) -> gp.Cohort:
    if name == "GAMETES":
        return gp.read(GAMETES, outcome="target")
    return gp.read(workload(name).with_suffix(".bed"))


def run_here(job: str, name: str, prepare: str = "bare") -> None:
    gp.interactions, gp.OptimalAUC, gp.read  # noqa: B018 (imported before the clock starts)
    start = time.perf_counter()
    table = OURS[job](cohort_named(name), threads=THREADS, prepare=prepare == "default")
    seconds = time.perf_counter() - start
    statistics = table["statistic"].to_list() if "statistic" in table else []
    sets = table["variant_ids"].to_list()
    print(json.dumps({"seconds": seconds, "sets": sets, "statistics": statistics}))


def boost(name: str, ours: dict[str, Any]) -> tuple[float, str] | None:
    with tempfile.TemporaryDirectory() as folder:
        options = f"--fast-epistasis boost --allow-no-sex --threads {THREADS} --out".split()
        result = run(["plink1.9", "--bfile", workload(name), *options, Path(folder, "hits")])
        if result is None:
            return None
        rows = [line.split() for line in Path(folder, "hits.epi.cc").read_text().splitlines()[1:]]
    found = dict(zip(map(tuple, ours["sets"]), ours["statistics"], strict=True))
    best = sorted(rows, key=lambda row: -float(row[4]))[:20]
    gaps = [abs(found[row[1], row[3]] - float(row[4])) for row in best if (row[1], row[3]) in found]
    return result.seconds, f"{len(gaps)} of its best {len(best)}, statistics within {max(gaps):.1g}"


def bitepi(name: str, ours: dict[str, Any]) -> tuple[float, str] | None:
    script = ROOT / "benches" / "peers" / "scripts" / "bitepi_triples.py"
    theirs: dict[str, Any] = measure([PEER_PYTHON, script, workload(name), THREADS])
    if not theirs:
        return None
    found = sum(set(names) in map(set, ours["sets"]) for names in theirs["sets"])
    return theirs["seconds"], f"{found} of its best {len(theirs['sets'])}"


PEERS = {
    ("pairs, interaction", "pairs"): ("plink1.9 --fast-epistasis boost", boost),
    ("triples", "triples"): ("BitEpi", bitepi),
}


def compare(job: str, name: str, with_peers: bool) -> dict[str, object]:
    cohort_named(name)
    command: list[object] = [sys.executable, "-m", "benches.peers.interactions", "--run", job, name]
    ours, avx2 = measure(command), measure(command, GENOPROFILE_SIMD="avx2")
    if ours["sets"] != avx2["sets"]:
        raise RuntimeError(f"AVX2 gives another result for {job} on {name}")
    row: dict[str, object] = {"job": job, "input": name, "our s": ours["seconds"]}
    row |= {"AVX2 s": avx2["seconds"], "default s": measure([*command, "default"])["seconds"]}
    row["private MB"] = ours["memory"]
    peer, rival = PEERS.get((job, name), (None, None))
    if with_peers and rival and (result := rival(name, ours)):
        seconds, agreement = result
        row |= {"peer": peer, "peer s": seconds, "ratio": seconds / ours["seconds"]}
        row |= {"AVX2 ratio": seconds / avx2["seconds"], "we find": agreement}
    return row


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run_here(*sys.argv[2:])
    else:
        groups = [word for word in sys.argv[1:] if word != "--no-peer"] or [
            "pairs",
            "triples",
            "search",
        ]
        print_table(
            [
                compare(job, name, "--no-peer" not in sys.argv)
                for group in groups
                for job, name in GROUPS[group]
            ]
        )
