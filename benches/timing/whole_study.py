"""The whole study, as a command, on the standard workloads. It has no peer.

python -m benches.timing.whole_study [demo example mid celiac ...]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.harness import THREADS, print_table, run, workload


def measured(name: str) -> dict[str, object]:
    words = (
        ["demo"] if name == "demo" else ["profile", f"{workload(name)}.bed", "--skip-permutations"]
    )
    with TemporaryDirectory() as out:
        result = run(
            [sys.executable, "-m", "genoprofile", *words, "--out", out, "--threads", THREADS]
        )
        assert result
        summary = json.loads(Path(out, "summary.json").read_text())
    return {
        "input": name,
        "seconds": result.seconds,
        "private MB": result.private_mb,
        "AUC": summary["auc"],
        "kept": ", ".join(member["method"] for member in summary["members"]),
    }


if __name__ == "__main__":
    print_table([measured(name) for name in sys.argv[1:] or ["demo", "example", "mid", "celiac"]])
