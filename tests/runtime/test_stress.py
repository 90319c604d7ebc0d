"""Absurd options, degenerate cohorts and starved machines give a clear error or a sound result."""

import inspect
import subprocess
import sys
from dataclasses import fields
from functools import partial

import numpy as np
import pytest

import genoprofile as gp
from cohorts import additive_cohort, random_counts, with_positions

pytestmark = pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

COHORT = additive_cohort(80, 8, missing=0.02)
METHODS = [
    gp.RandomForest, gp.AUCRF, gp.OptimalAUC, gp.PenalizedRegression, gp.GeneRaVE, gp.HyperLasso,
    gp.ClumpThreshold, gp.BayesianRegression,
]  # fmt: skip
FUNCTIONS = [
    *(partial(f, COHORT) for f in (gp.qc, gp.pca, gp.kinship, gp.associate, gp.interactions)),
    *(partial(f, COHORT) for f in (gp.ld_prune, gp.simulate.continuous, gp.simulate.survival)),
    partial(gp.simulate.genotypes, samples=5, variants=5),
    partial(gp.simulate.liability, COHORT, causal=3),
    partial(gp.simulate.risk, COHORT, causal=3),
    partial(gp.simulate.interaction, COHORT),
    partial(gp.cross_validate, gp.RandomForest(trees=5), COHORT),
    partial(gp.RandomForest(trees=5).stability, COHORT, repeats=2),
    partial(gp.RandomForest(trees=5).fit, COHORT),
]
ABSURD = [-1, 0, float("nan"), float("inf"), 1e300, 10**30, "nonsense"]


def unclear(call):
    """What a call raised, unless that was an error of the library."""
    try:
        call()
    except gp.GenoprofileError:
        pass
    except BaseException as error:  # a panic is no Exception
        return repr(error)
    return None


@pytest.mark.parametrize("kind", METHODS)
def test_absurd_options_of_methods(kind):
    def fit(name, value):
        model = kind(**{name: value}).fit(COHORT, inference=False)
        assert model.predict(COHORT)["score"].is_finite().all()

    tries = [(option.name, value) for option in fields(kind) for value in ABSURD]
    assert [(*one, fault) for one in tries if (fault := unclear(partial(fit, *one)))] == []


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.func.__name__)
def test_absurd_options_of_functions(function):
    options = inspect.signature(function).parameters
    calls = [partial(function, **{name: value}) for name in options for value in ABSURD]
    assert [(call.keywords, fault) for call in calls if (fault := unclear(call))] == []


def degenerate_cohorts():
    counts, half = random_counts(40, 6), np.arange(40) % 2 == 0
    yield counts[:, :1], half
    yield counts[:, :0], half
    yield counts[:2], half[:2]
    yield counts, np.arange(40) == 0
    yield counts, np.ones(40, dtype=bool)
    yield np.zeros_like(counts), half
    yield np.full_like(counts, -1), half
    yield np.where(half[:, None], counts, -1), half
    yield np.tile(2 * half[:, None], 6), half


@pytest.mark.parametrize("kind", [*METHODS, partial(gp.Stack, [gp.ClumpThreshold()])])
def test_degenerate_cohorts(kind):
    def fit(counts, outcome):
        cohort = with_positions(gp.Cohort.from_numpy(counts, outcome=outcome))
        model = gp.Model.from_bytes(kind().fit(cohort, inference=False).to_bytes())
        assert model.predict(cohort)["score"].is_finite().all()

    faults = [unclear(partial(fit, *cohort)) for cohort in degenerate_cohorts()]
    assert faults == [None] * len(faults)


def limited(limit, size, *arguments):
    """Runs the command under a resource limit, which begins once the libraries are loaded."""
    script = f"""
import resource, sys, psutil
import genoprofile.study.profile, genoprofile.study.report.study_page
from genoprofile.cli import main
size = {size} + (psutil.Process().memory_info().data if "{limit}" == "DATA" else 0)
resource.setrlimit(resource.RLIMIT_{limit}, (size, size))
main(sys.argv[1:])
"""
    words = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300)


@linux_only
@pytest.mark.parametrize(
    "words",
    [
        ("associate", "--out", "{}/tests.tsv"),
        ("convert", "--out", "{}/copy.bed"),
        ("profile", "--methods", "c+t", "--out", "{}"),
    ],
    ids=lambda words: words[0],
)
def test_a_disk_that_fills_leaves_nothing_half_written(words, tmp_path):
    bed, out = additive_cohort(200, 3000).write_bed(tmp_path / "study"), tmp_path / "out"
    run = limited("FSIZE", 100_000, words[0], bed, *(word.format(out) for word in words[1:]))
    assert run.returncode == 1
    assert "could not be written" in run.stderr
    assert "Traceback" not in run.stderr
    assert [path for path in out.rglob("*") if path.is_file() and path.suffix != ".fit"] == []


def test_a_folder_that_cannot_be_made_is_refused_before_any_fit(tmp_path, monkeypatch):
    monkeypatch.delattr("genoprofile.study.profile.controlled")
    (tmp_path / "file").touch()
    with pytest.raises(gp.ResourceError, match="could not be written"):
        gp.profile(COHORT, out=tmp_path / "file" / "results")


@linux_only
def test_a_cap_on_memory_gives_an_error(tmp_path):
    sizes = "--samples", 100_000, "--variants", 100_000
    run = limited("DATA", 500_000_000, "simulate", *sizes, "--out", tmp_path / "huge")
    assert run.returncode == 1
    assert "memory" in run.stderr
    assert "Traceback" not in run.stderr
    assert not list(tmp_path.iterdir())
