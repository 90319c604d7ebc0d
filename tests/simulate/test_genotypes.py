import pickle

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile import simulate
from sampling_error import assert_near, assert_share, assert_standard_normal


def correlations(counts):
    return np.corrcoef(counts, rowvar=False)


def assert_r(counts, one, other, expected):
    """The error of r is from its influence function: Fisher's is for normal variables only."""
    x, y = ((counts[:, v] - counts[:, v].mean()) / counts[:, v].std() for v in (one, other))
    r = (x * y).mean()
    assert_near(r, expected, (x * y - r * (x * x + y * y) / 2).std() / np.sqrt(len(x)))


def test_frequencies_and_hardy_weinberg_proportions():
    maf = np.array([0.005, 0.05, 0.2, 0.25, 1 / 3, 0.5, 0.9])
    counts = simulate.genotypes(samples=400_001, variants=7, maf=maf).to_numpy()
    assert_near(counts.mean(axis=0) / 2, maf, np.sqrt(maf * (1 - maf) / 2 / len(counts)))
    for copies, share in enumerate([(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2]):
        assert_share(counts == copies, share)


def test_variants_people_and_seeds_are_independent():
    counts = simulate.genotypes(samples=8192, variants=200, maf=0.3).to_numpy()
    other = simulate.genotypes(samples=8192, variants=200, maf=0.3, seed=1).to_numpy()
    assert_standard_normal(correlations(counts)[np.triu_indices(200, 1)] * np.sqrt(8192))
    scaled, other = ((c - 0.6) / np.sqrt(0.42) for c in (counts, other))
    assert_standard_normal(scaled.sum(axis=0) / np.sqrt(8192))
    assert_standard_normal((scaled * other).sum(axis=0) / np.sqrt(8192))
    # These distances part neighbours in a word, in a vector, and in the random streams.
    for lag in 1, 32, 256, 4096:
        assert_standard_normal((scaled[lag:] * scaled[:-lag]).sum(axis=0) / np.sqrt(8192 - lag))


def test_a_range_spreads_the_frequencies_evenly():
    cohort = simulate.genotypes(samples=20_000, variants=1000, maf=(0.1, 0.3))
    frequencies = cohort.to_numpy().mean(axis=0) / 2
    assert 0.09 < frequencies.min() < 0.11 < 0.29 < frequencies.max() < 0.31
    assert_share(frequencies < 0.15, 0.25)


def test_a_block_has_the_requested_r_and_keeps_its_proportions():
    maf, r = np.array([0.3, 0.2, 0.3, 0.45, 0.1]), [0.6, 0.95, -0.5, 0.0]
    counts = simulate.ld_block(samples=200_000, maf=maf, r=r).to_numpy()
    for variant, wanted in enumerate(r, start=1):
        assert_r(counts, 0, variant, wanted)
    assert_r(counts, 1, 2, 0.6 * 0.95)
    assert_share(counts == 1, 2 * maf * (1 - maf))
    assert_share(counts == 2, maf**2)


def test_perfect_ld_gives_copies():
    counts = simulate.ld_block(samples=1000, maf=[0.5, 0.5, 0.5], r=[1, -1]).to_numpy()
    assert (counts[:, 1] == counts[:, 0]).all()
    assert (counts[:, 2] == 2 - counts[:, 0]).all()
    counts = simulate.genotypes(samples=1000, variants=6, ld=1, block=3, populations=2).to_numpy()
    assert (counts == counts[:, [0, 0, 0, 3, 3, 3]]).all()


@pytest.mark.parametrize("populations", [1, 3])
def test_ld_decays_within_blocks_and_stops_between_them(populations):
    cohort = simulate.genotypes(
        samples=60_000, variants=10, ld=0.8, block=5, populations=populations
    )
    if populations > 1:
        cohort = cohort.filter_samples(pl.col("population") == "pop2")
    for one, other, r in (0, 1, 0.8), (5, 7, 0.64), (0, 4, 0.8**4), (4, 5, 0):
        assert_r(cohort.to_numpy(), one, other, r)


def test_missing_calls_hide_genotypes_at_random():
    whole = simulate.genotypes(samples=100_000, variants=3, maf=0.3).to_numpy()
    rates = [0.01, 0.2, 0.0]
    gapped = simulate.genotypes(samples=100_000, variants=3, maf=0.3, missing=rates).to_numpy()
    assert (gapped == whole)[gapped >= 0].all()
    assert (gapped[:, 2] >= 0).all()
    assert_share(gapped[:, :2] < 0, rates[:2])
    assert_share(gapped[whole[:, 1] == 2, 1] < 0, 0.2)


def test_populations_have_their_shares_and_their_fst():
    cohort = simulate.genotypes(samples=4000, variants=4000, maf=0.3, populations=[3, 1], fst=0.1)
    is_first = (cohort.samples["population"] == "pop1").to_numpy()
    assert_share(is_first, 0.75)
    counts = cohort.to_numpy()
    for people in is_first, ~is_first:
        drift = (counts[people].mean(axis=0) / 2 - 0.3) ** 2 / 0.21
        assert_near(drift.mean(), 0.1 + 0.9 / (2 * people.sum()), drift.std() / np.sqrt(4000))


@pytest.mark.parametrize("samples", [1, 3, 257, 4097])
def test_one_seed_gives_one_cohort_at_any_thread_count(samples):
    options = {"samples": samples, "variants": 333, "missing": 0.1, "ld": 0.5, "populations": 2}
    one, many = (simulate.genotypes(**options, threads=threads) for threads in (1, 5))
    for other in many, pickle.loads(pickle.dumps(one)):
        assert (one.to_numpy() == other.to_numpy()).all()
        assert one.samples.equals(other.samples)
        assert one.variants.equals(other.variants)


def test_an_unattainable_r_is_refused_with_the_range_that_works():
    with pytest.raises(gp.InputError, match=r"between -0\.3273 and 0\.7637"):
        simulate.ld_block(samples=10, maf=[0.3, 0.2], r=0.9)
    assert simulate.ld_block(samples=10, maf=[0.3, 0.2, 0.2], r=[-0.3273, 0.7637]).shape == (10, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 0}, "samples must be a whole number from 1"),
        ({"variants": 2.5}, "variants must be a whole number"),
        ({"maf": 0}, r"maf must be a finite number in \(0, 1\)"),
        ({"maf": [0.1, float("nan"), 0.2, 0.3]}, "maf must be a finite number"),
        ({"maf": (0.5, 0.1)}, r"\(low, high\)"),
        ({"maf": [0.1, 0.2, 0.3]}, "3 values, but needs 4"),
        ({"maf": "common"}, "maf must be a finite number"),
        ({"missing": 2}, "missing must be"),
        ({"ld": 0.9, "maf": [0.05, 0.5, 0.5, 0.5]}, "cannot have a correlation of 0.9"),
        ({"populations": 1000}, "from 1 to 100"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(gp.InputError, match=message):
        simulate.genotypes(**{"samples": 10, "variants": 4} | options)


def test_a_cohort_past_memory_is_refused_at_once():
    with pytest.raises(gp.ResourceError, match="GB of memory"):
        simulate.genotypes(samples=10**7, variants=10**8)


def test_exact_copies_repeat_people_under_new_ids():
    cohort = simulate.genotypes(samples=51, variants=9, missing=0.1)
    large = simulate.enlarge(simulate.risk(cohort, causal=1).cohort, copies=3)
    assert (large.to_numpy() == np.tile(cohort.to_numpy(), (3, 1))).all()
    assert large.samples["sample_id"].n_unique() == 153
    assert (large.groups == np.tile(np.arange(51), 3)).all()
    assert large.samples.columns == cohort.samples.columns
    assert large.samples["outcome"].is_null().all()


def test_permuted_copies_keep_some_variants_and_move_the_others_together():
    cohort = simulate.genotypes(samples=200, variants=9)
    first, second = np.split(simulate.enlarge(cohort, keep=["snp7", "snp2"]).to_numpy(), 2)
    assert (first == cohort.to_numpy()).all()
    assert (second[:, [1, 6]] == first[:, [1, 6]]).all()
    own, borrowed = (np.delete(half, [1, 6], axis=1).tolist() for half in (first, second))
    assert own != borrowed
    assert sorted(own) == sorted(borrowed)
