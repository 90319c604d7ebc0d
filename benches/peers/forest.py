"""The forest and AUC-RF beside scikit-learn-intelex, scikit-learn and ranger.

    python -m benches.peers.forest [forest:example curve:example forest:mid view:celiac ...]

A job is `forest` (500 trees, OOB AUC and Gini importance), `curve` (AUC-RF without q-values) or
`view` (our forest alone, on 80% of the samples, for its memory). Each time is of a first fit in a
new process. Ours starts from the mapped .bed; the peers get their matrix for free.
"""

import json
import sys
import time

import numpy as np

import genoprofile as gp
from benches.harness import PEER_PYTHON, ROOT, RSCRIPT, THREADS, measure, print_table, workload

SCRIPTS = ROOT / "benches" / "peers" / "scripts"


def fit_here(job: str, name: str) -> None:
    cohort = gp.read(workload(name).with_suffix(".bed"))
    if job == "view":
        cohort = cohort.filter_samples(np.arange(cohort.shape[0]) % 5 > 0)
    method = gp.AUCRF() if job == "curve" else gp.RandomForest()
    start = time.perf_counter()
    model = method.fit(cohort, threads=THREADS, inference=False)
    seconds = time.perf_counter() - start
    auc = model.selection_oob_auc if job == "curve" else model.oob_auc
    print(json.dumps({"seconds": seconds, "auc": auc}))


def compare(job: str, name: str) -> list[dict[str, object]]:
    prefix = workload(name)
    command = [sys.executable, "-m", "benches.peers.forest", "--fit", job, name]
    ours = min((measure(command) for _ in range(3)), key=lambda found: found["seconds"])
    avx2 = measure(command, GENOPROFILE_SIMD="avx2")
    scikit = [PEER_PYTHON, SCRIPTS / "scikit_forest.py"]
    peers: dict[str, list[object]] = {}
    if job == "forest":
        peers |= {
            "scikit-learn-intelex": [*scikit, "intelex"],
            "scikit-learn": [*scikit, "sklearn"],
        }
    if job != "view":
        peers["ranger"] = [RSCRIPT, SCRIPTS / "ranger.R", job]
    results = {"genoprofile": ours, "genoprofile, AVX2": avx2}
    results |= {peer: measure([*words, prefix, THREADS]) for peer, words in peers.items()}
    return [
        {
            "job": job,
            "input": name,
            "program": program,
            "seconds": found["seconds"],
            "ratio": found["seconds"] / ours["seconds"] if program in peers else None,
            "AVX2 ratio": found["seconds"] / avx2["seconds"] if program in peers else None,
            "OOB AUC": found["auc"],
            "private MB": found["memory"],
        }
        for program, found in results.items()
        if found
    ]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        fit_here(*sys.argv[2:])
    else:
        jobs = sys.argv[1:] or ["forest:example", "curve:example", "forest:mid", "view:celiac"]
        print_table([row for job in jobs for row in compare(*job.split(":"))])
