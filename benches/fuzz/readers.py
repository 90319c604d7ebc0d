"""Feeds mutated files to the readers and the model loader.

    python -m benches.fuzz.readers [--seconds 120] [--seed 0] [TARGET ...]

A file must read, or raise one of the library's errors. A VCF that reads must equal the reference
parser's result, and a model that loads must predict finite scores. Failing files are kept.
"""

import argparse
import faulthandler
import gzip
import io
import json
import random
import re
import sys
import time
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import ROOT, WORK
from genoprofile.io.tables import subsets
from genoprofile.matching.genome import reference_bases

sys.path.extend([str(ROOT / "tests"), str(ROOT / "tests" / "io")])
import test_weights
from test_tables import SAVINGS
from test_variant_rows import EXPORTS, LAYOUTS
from test_vcf import ODD_CALLS, assert_reads_as_the_reference
from test_vcf_fields import GVCF

import filesets
from cohorts import additive_cohort

TOKENS = [
    *(bytes([byte]) for byte in b"\t\n\r ,;:/|.#\"'-_~=0129\0\x80\xff\x7f\x11\xf1"),
    *b"NA nan inf 1e999 -9 99999999999999999999 GT DS HDS GP DP <*>".split(),
    *b"IID id sex outcome ^a$ *".split(),
    "\u2003".encode(),
]  # fmt: skip
VALUES = [None, -1, 0, 1, 3, 2**31, 2**63, 1e308, -1e308, 0.5, "", "x", True, [], {}, [0]]
DOSAGES = filesets.vcf_text(
    "abc",
    "1 10 . A C GT:DS 0/0:0.012 0|1:1.25 1/1",
    "1 20 . A C GT:DP:DS 0:4:0.1 ./.:0:1.99999 1/1:7:.",
    "1 30 . A C HDS 0,0.5 0.25 .",
    "1 40 . A C,T GT:GP 0/0:0.1,20,30,40,50,60 0/1:0,1,0,0,0,0 1:0,1,0",
)
COHORT = filesets.named_cohort(12, 6)
SCORE = (
    b"#pgs_id=PGS1\n#variants_number=2\nrsID\tchr_name\tchr_position\teffect_allele\tother_allele\t"
    b"effect_weight\tis_dominant\tallelefrequency_effect\thm_pos\n"
    b"rs1\t1\t1000\tA\tG\t0.5\tTrue\t0.2\t1000\nrs2\t1\t2000\tC\tT\t-1e-2\tFalse\t\t\n"
)


def mutated(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Headers come first, so lean toward the records.
        start = int(len(content) * rng.random() ** 0.6)
        end, other = start + rng.choice([0, 1, 1, 1, 3, 20]), rng.randrange(len(content) + 1)
        piece = rng.choice([b"", rng.choice(TOKENS), rng.randbytes(1), content[other : other + 12]])
        word = rng.choice(re.findall(rb"[\w.]+", content) or [b"x"])
        content = rng.choices(
            [
                content[:start] + piece + content[end:],
                content[:start] + piece + content[start + len(piece) :],
                content.replace(word, rng.choice(TOKENS), rng.choice([1, -1])),
                content[:start],
            ],
            [10, 10, 5, 1],
        )[0]
    return content


def vcf(folder: Path, rng: random.Random) -> None:
    seeds = [
        ODD_CALLS,
        DOSAGES,
        GVCF,
        filesets.cohort_vcf(filesets.named_cohort(40, 3), "GT:DS", ["0/0:0", "0|1:1", "1/1", "."]),
    ]
    content = mutated(rng.choice([*seeds, filesets.cohort_vcf(COHORT)]).encode(), rng)
    cohort = gp.read(filesets.written(folder / "a.vcf", content))
    if "doubled" not in " ".join(cohort.notes):
        assert_reads_as_the_reference(cohort, content.decode(errors="replace"))


def bcf(folder: Path, rng: random.Random) -> None:
    content = mutated(filesets.bcf(ODD_CALLS, rng.choice("bh")), rng)
    str(gp.read(filesets.written(folder / "a.bcf", content)))


def compressed(folder: Path, rng: random.Random) -> None:
    """Checksums must let no change through."""
    text = filesets.cohort_vcf(COHORT).encode()
    content = mutated(rng.choice([gzip.compress(text), filesets.bgzf(text, 200)]), rng)
    cohort = gp.read(filesets.written(folder / "a.vcf.gz", content))
    assert np.array_equal(cohort.to_numpy(), COHORT.to_numpy())


def table(folder: Path, rng: random.Random) -> None:
    seeds = [
        *SAVINGS.values(),
        filesets.raw_text(COHORT),
        filesets.letter_table(COHORT).write_csv(),
    ]
    seed = rng.choice([s for s in seeds if isinstance(s, str)] + ["id,m.a1,m.a2\na,1,2\nb,2,2\n"])
    path = filesets.written(folder / "a.csv", mutated(seed.encode(), rng))
    options = {"outcome": "status", "covariates": ["bmi", "site"]} if "bmi" in seed else {}
    if rng.random() < 0.6:
        str(gp.read(path, **options))
    else:
        str(gp.read(filesets.write_plink(folder / "a.bed", COHORT), phenotypes=path, **options))


def variant_rows(folder: Path, rng: random.Random) -> None:
    seed = rng.choice([*LAYOUTS.values(), *EXPORTS.values()])
    str(gp.read(filesets.written(folder / "a.txt", mutated(seed.encode(), rng))))


def outcomes(folder: Path, rng: random.Random) -> None:
    rows = "".join(f"p{p},{p % 2},{p + 1}.5,{p},{p % 3},{p % 2 + 1}\n" for p in range(12))
    content = mutated(f"id,died,exit,start,batch,gender\n{rows}".encode(), rng)
    options = rng.choice(
        [{"outcome": "exit"}, {"outcome": "died", "time": "exit", "entry": "start"}]
    )
    cohort = gp.read(
        filesets.write_plink(folder / "a.bed", COHORT),
        phenotypes=filesets.written(folder / "a.csv", content),
        covariates="batch,gender",
        **options,
    )
    str(cohort.observed()[0])


def plink(folder: Path, rng: random.Random) -> None:
    """The text files beside a .bed, .pgen or .bgen, and lists of samples and variants."""
    suffix = rng.choice([".bim", ".fam", ".pvar", ".psam", ".sample", ".list"])
    if suffix in (".pvar", ".psam"):
        main = filesets.write_pgen(folder / "a.pgen", COHORT)
    elif suffix == ".sample":
        main = filesets.write_bgen(folder / "a.bgen", COHORT)
    else:
        main = filesets.write_plink(folder / "a.bed", COHORT)
    path, rows = main.with_suffix(suffix), "".join(f"0 p{p} 0 1 1\n" for p in range(12))
    filesets.written(folder / "a.sample", "ID_1 ID_2 missing sex ill\n0 0 0 D B\n" + rows)
    filesets.written(folder / "a.list", "FID IID\np1 p1\nrs1 p2\n")
    filesets.written(path, mutated(path.read_bytes(), rng))
    cohort = gp.read(main)
    narrow = rng.choice([subsets.kept, subsets.removed, subsets.extracted, subsets.excluded])
    str(narrow(cohort, path) if suffix == ".list" else cohort)


def score(folder: Path, rng: random.Random) -> None:
    model = gp.read_score(filesets.written(folder / "a.txt", mutated(SCORE, rng)))
    assert model.predict(COHORT, min_coverage=0)["score"].is_finite().all()


def gwas(folder: Path, rng: random.Random) -> None:
    path = test_weights.written(folder, *rng.choice([*test_weights.LAYOUTS.values()]))
    content = mutated(gzip.decompress(path.read_bytes()), rng)
    gp.read_summary_statistics(path := filesets.written(folder / "a.txt", content))
    model = gp.read_score(path)
    assert model.predict(test_weights.COHORT, min_coverage=0)["score"].is_finite().all()


def genome(folder: Path, rng: random.Random) -> None:
    """A chain file, and a FASTA file with its index."""
    seeds = {
        "a.chain": b"chain 9 chr1 9000 + 0 3000 chr2 9000 - 100 3110 1\n1500 0 10\n1500\n\n",
        "a.fa": b">chr1\nACGT\nACGT\n",
        "a.fa.fai": b"chr1\t8\t6\t4\t5\n",
    }
    chosen = rng.choice([*seeds])
    for name, seed in seeds.items():
        filesets.written(folder / name, mutated(seed, rng) if name == chosen else seed)
    gp.read_score(filesets.written(folder / "a.txt", SCORE), chain=folder / "a.chain")
    reference_bases(folder / "a.fa", pl.DataFrame({"chrom": "1", "pos": [1, 7], "length": 2}), 22)


@cache
def saved_models() -> tuple[list[bytes], gp.Cohort]:
    cohort, linear = additive_cohort(200, 20), gp.ClumpThreshold()
    methods = [
        gp.AUCRF(trees=20),
        gp.OptimalAUC(),
        linear,
        gp.Stack([linear, gp.RandomForest(trees=20)]),
    ]
    models = [method.fit(cohort, inference=False).to_bytes() for method in methods]
    return models, additive_cohort(30, 20, seed=2)


def changed_json(node: Any, rng: random.Random) -> Any:
    if not isinstance(node, dict | list) or not node or rng.random() < 0.05:
        return rng.choice(VALUES)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    key = "model" if isinstance(node, dict) and "model" in node and rng.random() < 0.9 else key
    node[key] = changed_json(node[key], rng)
    return node


def changed_table(frame: pl.DataFrame, rng: random.Random) -> pl.DataFrame:
    name, kind = rng.choice(frame.columns), rng.random()
    if kind < 0.25 or frame.is_empty():
        return rng.choice(
            [frame[1:], frame[:0], pl.concat([frame, frame]), frame.drop(name), frame.reverse()]
        )
    value = pl.lit(rng.choice([*VALUES[:-3], float("nan")]))
    if kind < 0.35:
        return frame.with_columns(value.alias(name))
    if frame[name].dtype.is_nested():
        return frame.with_columns(pl.col(name).shift())
    is_chosen = pl.int_range(pl.len()) == rng.randrange(len(frame))
    value = value.cast(pl.String) if frame[name].dtype == pl.Boolean else value
    cell = (
        pl.lit(None)
        if frame[name].dtype == pl.Boolean
        else value.cast(frame[name].dtype, strict=False)
    )
    return frame.with_columns(pl.when(is_chosen).then(cell).otherwise(name).alias(name))


def model(folder: Path, rng: random.Random) -> None:
    """Most changes go inside the archive, since its checksums stop nearly all others."""
    models, cohort = saved_models()
    source, path = zipfile.ZipFile(io.BytesIO(saved := rng.choice(models))), folder / "a.model"
    chosen = "manifest.json" if rng.random() < 0.3 else rng.choice(source.namelist())
    with zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            if name == chosen == "manifest.json":
                content = json.dumps(changed_json(json.loads(content), rng)).encode()
            elif name == chosen:
                changed_table(pl.read_parquet(content), rng).write_parquet(buffer := io.BytesIO())
                content = buffer.getvalue()
            archive.writestr(name, content)
    if rng.random() < 0.1:
        filesets.written(path, mutated(saved, rng))
    loaded = gp.load(path)
    str(loaded)
    assert loaded.predict(cohort, min_coverage=0)["score"].is_finite().all()


TARGETS = {
    target.__name__: target
    for target in (
        *(vcf, bcf, compressed, table, variant_rows, outcomes, plink),
        *(score, gwas, genome, model),
    )
}


def fuzz(target: Callable[[Path, random.Random], None], seconds: float, seed: int) -> int:
    """Returns the number of distinct faults."""
    folder, end = WORK / "fuzz" / f"{target.__name__}-{seed}", time.monotonic() + seconds
    tally, faults = Counter[str](), set()
    while time.monotonic() < end:
        folder.mkdir(parents=True, exist_ok=True)
        faulthandler.dump_traceback_later(30, exit=True)
        try:
            target(folder, random.Random(f"{seed} {tally.total()}"))
            tally["read"] += 1
        except gp.GenoprofileError:
            tally["refused"] += 1
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a Rust panic is no Exception
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if frame.filename.startswith(str(ROOT))][-1]
            if (place := f"{Path(ours.filename).name}:{ours.lineno}") not in faults:
                faults.add(place)
                kept = folder.rename(f"{folder}-{tally.total()}-{time.time_ns()}")
                print(f"{kept}: {place}: {error!r:.200}", flush=True)
            tally["faults"] += 1
    print(target.__name__, dict(tally), flush=True)
    return len(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    faulthandler.enable()
    sys.exit(
        sum(fuzz(TARGETS[name], options.seconds, options.seed) for name in options.targets) > 0
    )
