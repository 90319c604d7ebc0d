"""The whole study, with its default methods, and three small jobs, each as a command.

    python -m benches.timing.whole_study [demo example mid celiac biobank small-jobs ...]

biobank runs under a cap of 4 GB of private memory. For the peer's single fit on the same input, see
`python -m benches.peers.penalized lasso mid celiac`.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.harness import THREADS, print_table, run, workload

PROGRAM = [sys.executable, "-m", "genoprofile"]
CAPS = {"biobank": ["prlimit", "--data=4000000000"]}


def study(name: str) -> dict[str, object]:
    words = ["demo"] if name == "demo" else ["profile", f"{workload(name)}.bed"]
    with TemporaryDirectory() as out:
        result = run([*CAPS.get(name, []), *PROGRAM, *words, "--out", out, "--threads", THREADS])
        assert result
        summary = json.loads(Path(out, "summary.json").read_text())
    return {
        "input": name,
        "seconds": result.seconds,
        "private MB": result.private_mb,
        "AUC": summary["auc"],
        "kept": ", ".join(member["method"] for member in summary["members"]),
    }


def small_jobs() -> list[dict[str, object]]:
    """The best of five runs on 1,000 x 5,000."""
    bed = f"{workload('short')}.bed"
    with TemporaryDirectory() as out:
        model = Path(out, "lasso.model")
        run([*PROGRAM, "fit", bed, "--method", "lasso", "--out", model])
        jobs = {
            "predict": ["predict", model, bed, "--out", f"{out}/scores.tsv"],
            "associate": ["associate", bed, "--out", f"{out}/tests.tsv"],
            "convert": ["convert", bed, "--out", f"{out}/copy.bed"],
        }
        runs = {
            job: [run([*PROGRAM, *words, "--overwrite"]) for _ in range(5)]
            for job, words in jobs.items()
        }
    return [{"input": job, "seconds": min(r.seconds for r in rs if r)} for job, rs in runs.items()]


if __name__ == "__main__":
    for name in sys.argv[1:] or ["demo", "example", "mid", "celiac", "small-jobs"]:
        print_table(small_jobs() if name == "small-jobs" else [study(name)])
