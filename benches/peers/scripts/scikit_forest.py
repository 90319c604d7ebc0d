"""python scikit_forest.py intelex|sklearn PREFIX THREADS: timed without reading the file."""

import json
import sys
import time

import numpy as np
from bed_reader import open_bed
from sklearn.metrics import roc_auc_score

if __name__ == "__main__":
    library, prefix, threads = sys.argv[1:]
    if library == "intelex":
        from sklearnex.ensemble import RandomForestClassifier
    else:
        from sklearn.ensemble import RandomForestClassifier
    with open_bed(f"{prefix}.bed") as bed:
        counts, is_case = np.nan_to_num(bed.read(dtype="float32", order="C")), bed.pheno == "2"
    # On wide data the out-of-bag score alone takes these peers minutes, which would flatter us.
    with_oob = counts.shape[1] <= 5000
    forest = RandomForestClassifier(500, oob_score=with_oob, n_jobs=int(threads), random_state=1)
    start = time.perf_counter()
    assert forest.fit(counts, is_case).feature_importances_.any()
    seconds = time.perf_counter() - start
    auc = roc_auc_score(is_case, forest.oob_decision_function_[:, 1]) if with_oob else None
    print(json.dumps({"seconds": seconds, "auc": auc}))
