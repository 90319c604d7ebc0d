"""python scikit_forest.py intelex|sklearn JOB PREFIX PHENOTYPES THREADS TREES

It is timed without reading the files.
"""

import json
import sys
import time
from importlib import import_module

import numpy as np
from bed_reader import open_bed
from sklearn.metrics import roc_auc_score

if __name__ == "__main__":
    library, job, prefix, phenotypes, threads, trees = sys.argv[1:]
    ensemble = import_module("sklearnex.ensemble" if library == "intelex" else "sklearn.ensemble")
    with open_bed(f"{prefix}.bed") as bed:
        counts, outcomes = np.nan_to_num(bed.read(dtype="float32", order="C")), bed.pheno == "2"
    # On wide data the out-of-bag score alone takes these peers minutes, which would flatter us.
    with_oob = counts.shape[1] <= 5000
    options = {"oob_score": with_oob, "n_jobs": int(threads), "random_state": 1}
    if job == "regression":
        outcomes = np.genfromtxt(phenotypes, names=True, usecols="trait")["trait"]
        forest = ensemble.RandomForestRegressor(
            int(trees), max_features="sqrt", min_samples_leaf=5, **options
        )
    else:
        forest = ensemble.RandomForestClassifier(int(trees), **options)
    start = time.perf_counter()
    assert forest.fit(counts, outcomes).feature_importances_.any()
    seconds, value = time.perf_counter() - start, None
    if with_oob and job == "regression":
        value = np.corrcoef(forest.oob_prediction_.ravel(), outcomes)[0, 1] ** 2
    elif with_oob:
        value = roc_auc_score(outcomes, forest.oob_decision_function_[:, 1])
    print(json.dumps({"seconds": seconds, "value": value}))
