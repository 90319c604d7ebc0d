"""Every store gives the same genotypes cached, spilled or pickled, and notices a changed file."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genoprofile as gp
from filesets import cohort_vcf, named_cohort, write_bgen, write_pgen, write_plink, written
from genoprofile import _core
from genoprofile.data import Genotypes, Source, source
from genoprofile.runtime import Task

COHORT = named_cohort(301, 40)
RNG = np.random.default_rng(0)
DOSAGES = np.where(RNG.random((301, 40)) < 0.05, np.nan, 2 * RNG.beta(0.3, 0.5, (301, 40)))
FILES = {"a.bed": write_plink, "a.pgen": write_pgen, "a.bgen": write_bgen}
STORES = [*FILES, "calls", "dosages", "imputed.pgen", "a.vcf", "reordered"]


def stored(name, folder):
    path = folder / name
    match name:
        case "calls":
            return COHORT.genotypes
        case "dosages":
            return Genotypes.of([Source.from_dosages(DOSAGES)])
        case "reordered":
            return Genotypes.of(
                [Source.from_dosages(DOSAGES).picked(np.arange(301, dtype=np.uint32)[::-1].copy())]
            )
        case "imputed.pgen":
            write_pgen(path, COHORT, np.nan_to_num(DOSAGES, nan=-9))
        case "a.vcf":
            written(path, cohort_vcf(COHORT, "DS", ["0.1", "1", "1.75", "."]))
        case _:
            FILES[name](path, COHORT)
    return gp.read(path).genotypes


def some_of(genotypes, step=2):
    variants = genotypes.take_variants(np.array([5, 39, -1, 0, 5]), np.arange(5) == 1)
    return variants.take_samples(np.arange(1, 301, step))


@pytest.mark.parametrize("name", STORES)
@pytest.mark.parametrize("step", [2, 9])
def test_a_view_is_the_same_cached_spilled_and_pickled(tmp_path, name, step):
    view = some_of(stored(name, tmp_path), step)
    spilled = view.spilled(tmp_path / "spilled.bed")
    assert len(pickle.dumps(spilled)) < 3000 and spilled.digest() == view.digest()
    for form in view, view.cached(), spilled, view.cached().spilled(tmp_path / "cached.bed"):
        again = pickle.loads(pickle.dumps(form))
        assert again.digest() == form.digest()
        assert_array_equal(again.to_dosages(), view.to_dosages())
        assert_array_equal(again.to_numpy(), view.to_numpy())
        assert_array_equal(again.moments().means, form.moments().means)
        assert_allclose(again.moments().means, view.moments().means, atol=1 / 254)


@pytest.mark.parametrize("name", ["dosages", "imputed.pgen", "a.pgen", "a.vcf"])
def test_genotypes_that_outgrow_memory_are_the_same_from_a_file(tmp_path, monkeypatch, name):
    held = stored(name, tmp_path)
    expected = held.to_dosages(), held.to_numpy(), held.cached().moments().means
    monkeypatch.setattr(source, "memory_limit", lambda: 1000)
    try:
        spilled = stored(name, tmp_path).cached()
        assert_array_equal(spilled.to_dosages(), expected[0])
        assert_array_equal(spilled.to_numpy(), expected[1])
        assert_array_equal(spilled.moments().means, expected[2])
        monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
        if sys.platform != "win32":
            with pytest.raises(gp.ResourceError, match="Set TMPDIR"):
                stored(name, tmp_path).cached().counts()
    finally:
        monkeypatch.undo()
        source.budget_memory()


def test_moments_and_counts_match_numpy_whether_inherited_or_not(tmp_path):
    whole = stored("dosages", tmp_path)
    moments, frequencies = whole.moments(), np.nanmean(DOSAGES, axis=0) / 2
    assert_allclose(moments.frequencies, frequencies, atol=1e-5)
    expected = np.nanvar(DOSAGES, axis=0) / (2 * frequencies * (1 - frequencies))
    assert_allclose(moments.info, expected, atol=1e-4)
    masks = RNG.random((2, 301)) < 0.5
    assert_allclose(
        whole.moments_within(masks).means[:, 1], np.nanmean(DOSAGES[masks[1]], 0), atol=1e-5
    )
    whole.counts()[:] = 0
    for flip in False, np.arange(4) < 2:
        index = np.array([7, -1, 3, 7])
        inherited = whole.take_variants(index, flip)
        fresh = stored("dosages", tmp_path).take_variants(index, flip)
        assert_array_equal(inherited.counts(), fresh.counts())
        assert_array_equal(inherited.moments().variances, fresh.moments().variances)


@pytest.mark.parametrize("name", ["a.bed", "imputed.pgen", "a.bgen"])
def test_scores_are_summed_from_the_files_own_values(tmp_path, name):
    genotypes, weights = stored(name, tmp_path).cached(), RNG.normal(size=(6, 40))
    dosages, task = genotypes.to_dosages().astype(np.float64), Task("Scoring")
    expected = weights @ np.nan_to_num(dosages, nan=0.7).T
    amounts, places = weights[..., None] * [0, 1, 2, 0.7], np.arange(40, dtype=np.uint32)
    assert_allclose(_core.scoring.score(task, genotypes.view, amounts[0]), expected[0], atol=1e-12)
    together = _core.scoring.score_many(task, genotypes.view, [(places, one) for one in amounts])
    assert_allclose(together, expected, atol=1e-12)


def test_the_digest_tells_genotypes_and_views_apart(tmp_path):
    views = [stored(name, tmp_path) for name in ("calls", "dosages", "a.bed")]
    views += [named_cohort(301, 40, seed=1).genotypes, some_of(views[2]), some_of(views[2], 3)]
    assert len({view.digest() for view in views}) == len(views)
    assert gp.read(tmp_path / "a.bed").genotypes.digest() == views[2].digest()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows locks a file that is in use")
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("change", ["replaced", "overwritten", "same time", "truncated"])
def test_a_file_that_changes_while_in_use_is_refused_everywhere(tmp_path, name, change):
    genotypes, path = stored(name, tmp_path), tmp_path / name
    sent, before = pickle.dumps(genotypes.take_samples(np.arange(9)).cached()), path.stat()
    other = FILES[name](tmp_path / f"other{path.suffix}", named_cohort(301, 40, seed=1))
    if change == "replaced":
        other.replace(path)
    else:
        path.write_bytes(other.read_bytes()[: 9 if change == "truncated" else None])
    if change == "same time":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    uses = [genotypes.counts, genotypes.to_dosages, genotypes.verify, genotypes.digest]
    for use in [*uses, lambda: pickle.dumps(genotypes), pickle.loads(sent).counts]:
        with pytest.raises(gp.InputError, match=rf"{name} has changed since it was read"):
            use()
    assert COHORT.genotypes.to_numpy().shape == (301, 40)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows locks a file that is in use")
@pytest.mark.parametrize("name", FILES)
def test_neither_a_cache_nor_a_move_hides_a_change(tmp_path, name):
    cached = stored(name, tmp_path).cached()
    cached.to_numpy()
    with (tmp_path / name).rename(tmp_path / "moved").open("ab") as file:
        file.write(b"more")
    with pytest.raises(gp.InputError, match="has changed since it was read"):
        cached.to_numpy()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows locks a file that is in use")
@pytest.mark.parametrize("name", FILES)
def test_a_file_may_be_linked_protected_or_deleted_while_in_use(tmp_path, name):
    genotypes, path = stored(name, tmp_path), tmp_path / name
    for change in (
        lambda: (tmp_path / "link").hardlink_to(path),
        lambda: path.chmod(0o400),
        path.unlink,
    ):
        change()
        assert_array_equal(genotypes.to_numpy(), COHORT.to_numpy())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no bus errors")
def test_a_truncated_bed_is_an_error_and_other_bus_errors_still_end_the_process(tmp_path):
    script = """if True:
        import mmap, os, sys
        from genoprofile.data import Genotypes, Source
        from pathlib import Path
        path = Path(sys.argv[1])
        path.write_bytes(bytes(3 + 1000 * 100))
        genotypes = Genotypes.of([Source.map(path, 4000, 100)])
        foreign = mmap.mmap(os.open(path, os.O_RDWR), 0)
        os.truncate(path, 3)
        try:
            genotypes.counts()
        except ValueError as error:
            print(error, flush=True)
        foreign[90_000]
    """
    command = [sys.executable, "-c", script, tmp_path / "a.bed"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "has changed since it was read" in ended.stdout and ended.returncode < 0
