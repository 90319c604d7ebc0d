"""Quantitative and survival outcomes, from every door."""

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile.cli.options import Reading
from genoprofile.io.tables.traits import with_each_outcome
from tests.cohorts import random_counts

PEOPLE = 40
IDS = [f"p{number}" for number in range(PEOPLE)]
HEIGHTS = np.random.default_rng(0).normal(175, 8, PEOPLE).round(1)
YEARS, DIED = np.arange(PEOPLE) % 7 + 1.0, np.arange(PEOPLE) % 3 == 0


@pytest.fixture
def cohort():
    return gp.Cohort.from_numpy(random_counts(PEOPLE, 5), samples=IDS)


@pytest.fixture
def reading(cohort, tmp_path):
    bed = cohort.write(tmp_path / "study.bed")

    def read(columns, **options):
        pl.DataFrame({"id": IDS, **columns}).reverse().write_csv(tmp_path / "clinic.csv")
        return gp.read(bed, phenotypes=tmp_path / "clinic.csv", **options)

    return read


def test_a_numeric_outcome_with_many_values_is_quantitative(reading, cohort):
    frame = pl.DataFrame({"id": IDS, "height": HEIGHTS, "rs1": random_counts(PEOPLE, 1)[:, 0]})
    doors = [
        reading({"height": HEIGHTS}),
        cohort.with_outcome(frame, "height"),
        gp.Cohort.from_frame(frame, outcome="height"),
    ]
    assert [each.outcome_name for each in doors] == ["height"] * 3
    for each in [*doors, gp.Cohort.from_numpy(cohort.to_numpy(), outcome=HEIGHTS)]:
        assert each.outcome_kind == "quantitative"
        assert each.samples["outcome"].to_list() == HEIGHTS.tolist()


def test_a_few_numbered_values_are_ambiguous(reading):
    grades = {"grade": np.arange(PEOPLE) % 3}
    with pytest.raises(gp.InputError, match=r"case=2.*kind="):
        reading(grades)
    assert reading(grades, kind="quantitative").samples["outcome"][:3].to_list() == [0, 1, 2]


@pytest.mark.parametrize(("centre", "spread", "kept"), [(175, 8, 0), (0, 1, 0), (0, 10, 1)])
def test_minus_nine_is_missing_where_it_lies_apart(reading, centre, spread, kept):
    trait = np.random.default_rng(1).normal(centre, spread, PEOPLE).clip(-8.5)
    trait[3] = -9
    assert reading({"trait": trait}).samples["outcome"].count() == PEOPLE - 1 + kept


@pytest.mark.parametrize("slip", [1750, 1.75])
def test_one_wild_value_is_named(reading, slip):
    with pytest.warns(gp.GenoprofileWarning, match=f"holds {slip}, far"):
        reading({"height": np.append(HEIGHTS[1:], slip)})


def test_a_skewed_trait_is_no_slip(reading):
    assert reading({"crp": np.random.default_rng(2).lognormal(size=PEOPLE)}).outcome_name == "crp"


def test_text_among_measurements_is_named(reading):
    with pytest.raises(gp.InputError, match="'<150'"):
        reading({"height": [*map(str, HEIGHTS[1:]), "<150"]})


def test_the_sixth_column_may_be_quantitative(cohort, tmp_path):
    bed, trait = cohort.write(tmp_path / "study.bed"), [-9, 0, -0.5, *(HEIGHTS[3:] / 8 - 22)]
    lines = [f"0 {name} 0 0 0 {value}\n" for name, value in zip(IDS, trait, strict=True)]
    bed.with_suffix(".fam").write_text("".join(lines))
    assert gp.read(bed).samples["outcome"].to_list() == [None, *trait[1:]]


@pytest.mark.parametrize("events", [DIED, DIED * 1, DIED + 1, np.where(DIED, "Dead", "alive")])
def test_survival_at_every_door(reading, cohort, tmp_path, events):
    columns, names = (
        {"died": events, "years": YEARS, "start": YEARS / 2},
        ["died", "years", "start"],
    )
    options = dict(zip(["outcome", "time", "entry"], names, strict=True))
    frame = pl.DataFrame({"id": IDS, **columns, "rs1": random_counts(PEOPLE, 1)[:, 0]})
    for each in [
        reading(columns, time="years", entry="start"),
        Reading(phenotypes=tmp_path / "clinic.csv", **options).read([tmp_path / "study.bed"], 1),
        cohort.with_outcome(frame, **options),
        gp.Cohort.from_frame(frame, **options),
        gp.Cohort.from_numpy(cohort.to_numpy(), outcome=events, time=YEARS, entry=YEARS / 2),
    ]:
        outcome = each.observed()[1]
        assert outcome.kind == "survival"
        np.testing.assert_array_equal(outcome.is_event, DIED)
        np.testing.assert_array_equal([outcome.time, outcome.entry], [YEARS, YEARS / 2])


def test_whoever_has_no_time_at_risk_is_unknown(reading):
    years, start = [None, -9.0, *YEARS[2:]], [0, 0, YEARS[2], *[0] * (PEOPLE - 3)]
    read = reading(
        {"died": DIED, "years": years, "start": np.array(start)}, time="years", entry="start"
    )
    assert read.samples["outcome"].is_null().arg_true().to_list() == [0, 1, 2]
    assert any("3 samples with no time at risk" in note for note in read.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": DIED, "time": YEARS - 2}, "negative time, -1"),
        ({"outcome": DIED, "time": YEARS, "entry": YEARS[::-1]}, "Entry comes after exit"),
        ({"outcome": DIED, "time": YEARS * np.inf}, "infinite"),
        ({"outcome": DIED * 0, "time": YEARS}, "Nobody has the event"),
        ({"outcome": HEIGHTS, "time": YEARS}, "who had the event"),
        ({"outcome": np.full(PEOPLE, 5.5)}, "constant"),
        ({"outcome": np.full(PEOPLE, 170)}, "constant"),
        ({"outcome": DIED, "entry": YEARS}, "needs time="),
        ({"outcome": DIED, "kind": "survival"}, "needs time="),
        ({"outcome": DIED, "kind": "ordinal"}, "kind must be"),
        ({"time": YEARS}, "need outcome="),
        ({"outcome": DIED, "time": YEARS, "covariates": {"entry": HEIGHTS}}, "named 'entry'"),
    ],
)
def test_bad_outcomes_are_refused(cohort, options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.Cohort.from_numpy(cohort.to_numpy(), **options).observed()


@pytest.mark.parametrize("name", ["time", "follow_up_years", "futime"])
def test_unused_follow_up_times_are_pointed_out(reading, name):
    with pytest.warns(gp.GenoprofileWarning, match=f"time='{name}'"):
        assert reading({"status": DIED, name: YEARS}).outcome_kind == "binary"


def test_a_new_outcome_replaces_the_times(reading):
    timed = reading({"died": DIED, "years": YEARS}, time="years")
    again = timed.with_outcome({"id": IDS, "height": HEIGHTS})
    assert (again.outcome_kind, "time" in again.samples) == ("quantitative", False)


def test_the_trait_in_other_units_is_no_covariate(reading):
    inches = pl.DataFrame({"id": IDS, "inches": (HEIGHTS / 2.54).round(1)})
    with pytest.raises(gp.InputError, match="outcome under another name"):
        reading({"height": HEIGHTS}, covariate_table=inches)


def test_a_table_of_many_traits(cohort):
    table = pl.DataFrame({"id": IDS, "ill": DIED, "cm": HEIGHTS, "os": DIED, "os_time": YEARS})
    traits = with_each_outcome(cohort, table.reverse())
    kinds = {name: each.outcome_kind for name, each in traits.items()}
    assert kinds == {"ill": "binary", "cm": "quantitative", "os": "survival"}
    assert traits["cm"].samples["outcome"].to_list() == HEIGHTS.tolist()


def test_arrays_keep_their_dosages():
    dosages = np.array([[0.25, 2], [np.nan, 1.5], [-1, 0]])
    cohort = gp.Cohort.from_numpy(dosages)
    assert cohort.has_dosages
    assert not gp.Cohort.from_numpy(dosages.round()).has_dosages
    expected = np.where(dosages < 0, np.nan, dosages)
    np.testing.assert_allclose(cohort.to_numpy(dosages=True), expected, atol=1e-4)
    with pytest.raises(gp.InputError, match=r"counts\[0, 0\] is -0.5"):
        gp.Cohort.from_numpy([[-0.5]])
