"""Covariates and families, as people write them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import genoprofile as gp
from cohorts import additive_cohort
from filesets import cohort_vcf, named_cohort, write_bgen, write_pgen, write_plink, written
from genoprofile.data.covariates import CovariateCoding
from genoprofile.data.preparation import Preparation
from genoprofile.io.tables.reader import read_table
from genoprofile.prepare import prepared

THREE = named_cohort(3, 2)


def covariates_from(folder, text, **options):
    bed = write_plink(folder / "a.bed", THREE)
    cohort = gp.read(bed, covariate_table=written(folder / "c.txt", text), **options)
    return {name: cohort.samples[name].to_list() for name in cohort.covariates}


def confounded(name):
    """Within each batch, the variant and the outcome are exactly independent."""
    rows = [
        (batch, int(is_case), count)
        for batch, share in enumerate([1, 3, 3, 1], 1)
        for is_case in np.arange(4) < share
        for count in (np.arange(4) < share).astype(int).tolist() * 5
    ]
    return pl.DataFrame(rows, [name, "status", "rs1"], orient="row")


@pytest.mark.parametrize(
    ("name", "options"),
    [("batch", {}), ("Plate_ID", {}), ("assessmentCentre", {}), ("wave", {"categorical": "wave"})],
)
def test_a_numbered_batch_has_levels(tmp_path, name, options):
    confounded(name).write_csv(tmp_path / "a.csv")
    cohort = gp.read(tmp_path / "a.csv", outcome="status", covariates=[name], **options)
    assert gp.associate(cohort)["beta"].item() == pytest.approx(0, abs=1e-6)


def test_a_sample_file_declares_its_levels(tmp_path):
    table = confounded("wave")
    ids = [f"p{person}" for person in range(len(table))]
    cohort = gp.Cohort.from_numpy(
        table["rs1",].to_numpy(), samples=ids, variants=THREE.variants[:1]
    )
    rows = [
        f"{i} {i} 0 {wave} {ill}\n" for i, (wave, ill, _) in zip(ids, table.rows(), strict=True)
    ]
    written(tmp_path / "a.sample", "ID_1 ID_2 missing wave status\n0 0 0 D B\n" + "".join(rows))
    read = gp.read(write_bgen(tmp_path / "a.bgen", cohort), covariates="wave")
    assert gp.associate(read)["beta"].item() == pytest.approx(0, abs=1e-6)
    sheet = {"phenotypes": tmp_path / "a.sample", "outcome": "status", "covariates": "wave"}
    beside = gp.read(cohort.write(tmp_path / "b.bed"), **sheet)
    assert beside.samples["outcome", "wave"].equals(read.samples["outcome", "wave"])


@pytest.mark.parametrize(
    ("name", "options"), [("children", {}), ("years_in_study", {}), ("batch", {"numeric": "batch"})]
)
def test_a_count_stays_a_number_but_not_in_silence(name, options):
    cohort = gp.Cohort.from_frame(confounded(name), outcome="status", covariates=name, **options)
    assert cohort.samples[name].dtype.is_numeric()
    assert bool(options) != any("categorical=" in note for note in cohort.notes)


def test_gender_means_the_same_however_it_is_coded():
    cohort = additive_cohort(100, 5, covariates={"gender": [1, 2] * 50})
    coding = CovariateCoding.fit(*cohort.observed())
    # A model file of format 1 has it as a number.
    numbered = replace(cohort, samples=cohort.samples.with_columns(gender=np.tile([1, 2], 50)))
    old = CovariateCoding(CovariateCoding.fit(*numbered.observed()).terms[:, :7])
    for spelling in [1, 2], [1, 0], ["M", "F"]:
        new = gp.Cohort.from_numpy([[0], [0]], covariates={"gender": spelling}).samples
        assert new["sex"].to_list() == ["male", "female"]
        assert np.array_equal(coding.design(new), coding.design(cohort.samples)[:2])
        assert old.design(new).ravel().tolist() == [-1, 1]


def test_values_and_levels_unlike_training_are_flagged_for_each_person():
    known = {"age": np.linspace(40, 70, 100), "smoker": [1, 2] * 50, "site": list("aabb") * 25}
    coding = CovariateCoding.fit(*additive_cohort(100, 5, covariates=known).observed())
    new = pl.DataFrame({"age": [72, 600, None], "smoker": [1, 2, 0], "site": ["a", "c", None]})
    assert coding.flags(new).to_list() == [
        "", "age far outside training; site has an unseen level", "smoker far outside training",
    ]  # fmt: skip
    assert coding.flags(new[1]).item() == coding.flags(new)[1]


def test_sex_that_the_recipe_added_is_optional():
    cohort = additive_cohort(100, 5, covariates={"sex": [1, 2] * 50})
    added = replace(cohort, preparation=Preparation(added_covariates=("sex",)))
    coding, unknown = CovariateCoding.fit(*added.observed()), additive_cohort(20, 5).samples
    coding.require(unknown)
    assert not coding.design(unknown).any()
    with pytest.raises(gp.InputError, match="'sex'"):
        CovariateCoding.fit(*cohort.observed()).require(unknown)


@pytest.mark.parametrize("name", ["^a.*$", "*", "^("])
def test_a_columns_name_is_never_a_pattern(tmp_path, name):
    cohort, ages = additive_cohort(60, 5), np.random.default_rng(0).normal(size=60)
    table = pl.DataFrame({"id": cohort.samples["sample_id"], name: ages, "age": ages[::-1]})
    table.write_csv(tmp_path / "c.csv")
    cohort = gp.read(cohort.write(tmp_path / "a.bed"), covariate_table=tmp_path / "c.csv")
    assert cohort.samples[cohort.covariates[0]].to_list() == ages.tolist()
    model = gp.ClumpThreshold().fit(cohort)
    assert model.predict(cohort)["score"].is_finite().all()
    assert gp.associate(cohort)["p_value"].is_finite().all()
    again = gp.read(cohort.write(tmp_path / "b.csv"), covariates=[name])
    assert again.samples[again.covariates[0]].to_list() == ages.tolist()
    assert gp.Cohort.from_frame(pl.DataFrame({name: [0, 1, 2]})).shape == (3, 1)


@pytest.mark.parametrize(
    "text",
    [
        "FID\tIID\tage pc1\np0\tp0\t40 0.1\np1\tp1\t50 -0.2\np2\tp2\t60 0.3\n",
        "FID IID\tage\tpc1\np0 p0\t40\t0.1\np1 p1\t50\t-0.2\np2 p2\t60\t0.3\n",
        "FID\tIID\tage\tpc1\np0 p0 40 0.1\np1\tp1 50\t-0.2\np2 p2 60 0.3\n",
        "FID IID age pc1\np0\tp0\t40\t0.1\np1\tp1\t50\t-0.2\np2\tp2\t60\t0.3\n",
    ],
)
def test_tabs_and_spaces_may_be_mixed(tmp_path, text):
    assert covariates_from(tmp_path, text) == {"age": [40, 50, 60], "pc1": [0.1, -0.2, 0.3]}


def test_spaces_within_tabbed_cells_stay(tmp_path):
    text = "Sample ID\thome town\np0\tNew York\np1\tSan Jose\np2\tLos Angeles\n"
    assert covariates_from(tmp_path, text) == {"home town": ["New York", "San Jose", "Los Angeles"]}


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", "1,234 987.5 2,000", [1234, 987.5, 2000]),
        (";", "1,234 987,5 2,000", [1.234, 987.5, 2]),
        ("\t", "1,234.5 987.5 2,000.0", [1234.5, 987.5, 2000]),
        ("\t", "1.234,5 987,5 2.000", [1234.5, 987.5, 2000]),
        ("\t", "1,234,567 987 2,000", [1234567, 987, 2000]),
        ("\t", "1,234.5 <5 2,000.0", "'<5'"),
        ("\t", "1,234 987 2,000", "'1,234'"),
        ("\t", "1.234 0,5 2", "'1.234'"),
    ],
)
def test_thousands_are_read_only_where_the_column_shows_them(tmp_path, separator, cells, expected):
    rows = [("IID", "dose"), *zip(THREE.samples["sample_id"], cells.split(), strict=True)]
    text = "\n".join(map(separator.join, rows))
    if isinstance(expected, str):
        with pytest.raises(gp.InputError, match=expected):
            covariates_from(tmp_path, text)
    else:
        assert covariates_from(tmp_path, text) == {"dose": expected}


def test_a_workbook_keeps_every_digit(tmp_path):
    values = [3e-12, 1e-40, 2.4e-9, 0.1234567890123, -7.0]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", "007", "1e5", 12, "b", "c"])
        sheet.write_column(0, 1, ["p", *values])
    table = read_table(tmp_path / "a.xlsx")
    assert table["id"].to_list() == ["007", "1e5", "12", "b", "c"]
    assert table["p"].cast(pl.Float64).to_list() == values


def test_a_covariate_table_that_goes_unused_is_an_error(tmp_path):
    clinic = pl.DataFrame({"id": ["p0", "p1", "p2"], "age": [1.5, 2, 3]})
    with pytest.raises(gp.InputError, match=r"No column of .*c\.txt \('pc1'\)"):
        covariates_from(tmp_path, "IID pc1\np0 1\np1 2\n", phenotypes=clinic, covariates="age")


@pytest.mark.parametrize("header", ["FID IID PID MID", "PID IID FID MID", "famid IID PID MID"])
def test_a_father_is_not_taken_for_the_family(tmp_path, header):
    vcf = written(tmp_path / "a.vcf", cohort_vcf(named_cohort(4, 2)))
    table = written(tmp_path / "p.txt", f"{header}\nF1 p0 0 0\nF1 p1 p0 0\nF2 p2 0 0\nF2 p3 p2 0\n")
    for name in "family_id", "FID" if header[0] == "F" else "family_id":
        assert gp.read(vcf, phenotypes=table, groups=name).groups.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("size", "groups"), [(2, 75), (30, 5), (75, None)])
def test_family_ids_group_at_any_size_that_a_fold_can_hold(tmp_path, size, groups):
    cohort, families = named_cohort(150, 2), [f"F{person // size}" for person in range(150)]
    table = pl.DataFrame({"FID": families, "IID": cohort.samples["sample_id"], "ill": [0, 1] * 75})
    for read in [
        gp.read(write_plink(tmp_path / "a.bed", cohort, families=families)),
        gp.read(write_plink(tmp_path / "b.bed", cohort), phenotypes=table),
        gp.read(written(tmp_path / "a.vcf", cohort_vcf(cohort)), phenotypes=table),
    ]:
        assert (read.groups is not None) == (size == 2)
        # Two variants cannot show that a family is none.
        found = prepared(read).groups
        assert (None if found is None else len(set(found))) == groups


def test_groups_come_from_pandas_of_any_type():
    for values in ["x", "y", "x"], pd.Categorical(["x", "y", "x"]), pd.array([1, None, 1], "Int64"):
        frame = pd.DataFrame({"id": ["p0", "p1", "p2"], "home": values})
        assert THREE.with_groups(frame).groups.tolist() == [0, 1, 0]
        assert THREE.with_groups({"id": frame["id"], "home": values}).groups.tolist() == [0, 1, 0]


def test_a_psam_follows_plinks_rules_in_every_column(tmp_path):
    path = write_pgen(tmp_path / "a.pgen", THREE)
    written(path.with_suffix(".psam"), "#IID\tT2D\tsite\np0\t2\tNONE\np1\t1\tx\np2\t0\ty\n")
    cohort = gp.read(path, outcome="T2D", covariates="site")
    assert cohort.samples["outcome", "site"].rows() == [(True, None), (False, "x"), (None, "y")]
    written(path.with_suffix(".psam"), "#IID\tT2D\np0\t2\np1\t1\np2\tNONE\n")
    assert gp.read(path).samples["outcome"].to_list() == [True, False, None]
    assert gp.read(path).outcome_name == "T2D"


def test_parents_and_centimorgans_are_kept(tmp_path):
    bed = write_plink(tmp_path / "a.bed", THREE)
    written(bed.with_suffix(".fam"), "F a 0 0 1 1\nF b 0 0 2 1\nF c a b 1 2\n")
    written(bed.with_suffix(".bim"), "1 x 0 5 A G\n1 y 1.25 6 A G\n")
    cohort = gp.read(bed)
    assert cohort.samples["father_id", "mother_id"].rows() == [(None, None)] * 2 + [("a", "b")]
    assert cohort.variants["centimorgans"].to_list() == [0, 1.25]
