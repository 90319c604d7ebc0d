"""Times BitEpi on all triples: PREFIX THREADS. Its reading of its own input is counted."""

import json
import sys
import tempfile
import time

import numpy as np
from bed_reader import open_bed
from bitepi import Epistasis

bed = open_bed(sys.argv[1] + ".bed")
counts, is_case = bed.read(dtype="int8"), bed.pheno == "2"
rows = [[name, *calls] for name, calls in zip(bed.sid.tolist(), counts.T.tolist(), strict=True)]
outcomes = [[name, int(case)] for name, case in zip(bed.iid.tolist(), is_case, strict=True)]
# BitEpi keeps what passes a threshold of purity. One that few triples pass spares it output.
share = is_case.mean()
spread = 2 * share * (1 - share)
strongest = max(np.corrcoef(calls, is_case)[0, 1] ** 2 for calls in counts.T if calls.std())
threshold = 1 - spread + 1.3 * spread * strongest
with tempfile.TemporaryDirectory() as folder:
    search = Epistasis([["SNP", *bed.iid.tolist()], *rows], outcomes, working_directory=folder)
    start = time.perf_counter()
    hits = search.compute_epistasis(p3=threshold, threads=int(sys.argv[2]))["p3"]
    seconds = time.perf_counter() - start
best = hits.sort_values(hits.columns[0], ascending=False).head(20)
sets = best[["SNP_A", "SNP_B", "SNP_C"]].to_numpy().tolist()
print("\n" + json.dumps({"seconds": seconds, "sets": sets}))
