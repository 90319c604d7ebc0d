"""Fuzzes the decoders of .pgen and BGEN.

    python -m benches.fuzz.decoders [--seconds 60] [--seed 0]

Each random file must read as pgenlib or bgen reads it. It is then damaged in many ways, and must
give an InputError or dosages from 0 to 2.
"""

import argparse
import logging
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import genoprofile as gp
from genoprofile import _core
from genoprofile.data import Genotypes
from genoprofile.data.source import FileSource
from genoprofile.runtime import Task, checks

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import random_files

DAMAGES_PER_FILE = 100


def written(folder: Path, rng: np.random.Generator) -> tuple[Path, np.ndarray]:
    samples = int(rng.choice(random_files.SIZES))
    if rng.random() < 0.5:
        path = folder / "a.pgen"
        return path, random_files.random_pgen(path, rng, samples, has_dosages=rng.random() < 0.5)
    layout, compression = [(1, None), (1, "zlib"), (2, "zlib"), (2, "zstd"), (2, None), (2, None)][
        rng.integers(6)
    ]
    path = folder / "a.bgen"
    return path, random_files.random_bgen(
        path, rng, samples, layout=layout, compression=compression
    )


def damaged(content: bytes, rng: np.random.Generator) -> bytes:
    # Headers are short, and most worth damaging.
    place = int(rng.integers(min(len(content), rng.choice([40, 300, len(content)]))))
    length = int(rng.choice([1, 1, 1, 2, 4, 30]))
    patch = [rng.bytes(length), bytes(length), b"\xff" * length][rng.integers(3)]
    before, after = content[:place], content[place + length :]
    ways = [before, before + after, before + patch + content[place:]]
    return ways[way] if (way := rng.integers(12)) < len(ways) else before + patch + after


def outcome_of_reading(path: Path, whole: FileSource) -> str:
    """Goes to the core directly: the tables around it would take a hundred times as long."""
    try:
        arguments = whole.arguments
        if path.suffix == ".bgen":
            file = _core.stores.BgenFile(path)
            checks.cohort_size(file.samples, file.sites)
            file.names()
            sites = file.list_all(Task("Listing", 1))
            arguments = sites["starts"], sites["alternates"]
        genotypes = Genotypes.of([FileSource.open(whole.opener, path, *arguments)])
        dosages = genotypes.to_dosages(1)
        counts = genotypes.cached().to_numpy(1)
    except gp.InputError:
        return "refused"
    assert not ((dosages < 0) | (dosages > 2)).any()
    assert np.array_equal(np.isnan(dosages), counts < 0)
    return "read"


def main() -> None:
    logging.disable(logging.WARNING)  # bgen warns of each low bit depth
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options, outcomes = parser.parse_args(), Counter[str]()
    seed, end = options.seed, time.monotonic() + options.seconds
    while time.monotonic() < end:
        print(f"seed {seed}", end="\r", flush=True)
        rng, seed = np.random.default_rng(seed), seed + 1
        with TemporaryDirectory() as folder:
            path, expected = written(Path(folder), rng)
            genotypes = gp.read(path).genotypes
            np.testing.assert_allclose(genotypes.to_dosages(), expected, atol=1e-4)
            whole = genotypes.sources[0]
            assert isinstance(whole, FileSource)
            outcomes[f"{path.suffix} equal to its oracle"] += 1
            content = path.read_bytes()
            for _ in range(DAMAGES_PER_FILE):
                path.unlink()  # writing over a file waits for the disk
                path.write_bytes(damaged(content, rng))
                outcomes[f"{path.suffix} damaged and {outcome_of_reading(path, whole)}"] += 1
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:>8,}  {outcome}")


if __name__ == "__main__":
    main()
