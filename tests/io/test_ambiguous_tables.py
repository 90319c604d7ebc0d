"""Tables in which a column or a cell can be taken for something that it is not."""

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from filesets import cohort_vcf, named_cohort, written
from genoprofile.cli import main

PEOPLE = 400
RNG = np.random.default_rng(0)
COUNTS, IS_CASE = RNG.binomial(2, 0.35, (PEOPLE, 4)), RNG.integers(0, 2, PEOPLE)
GENES = ["APOE", "FTO", "MTHFR", "ACE"]


def table(names=("rs1", "rs2", "rs3", "rs4"), cells=(0, 1, 2), **columns):
    genotypes = {
        name: np.array(cells)[counts] for name, counts in zip(names, COUNTS.T, strict=True)
    }
    return pl.DataFrame({"dx": IS_CASE} | genotypes | columns)


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("", range(1, PEOPLE + 1)),  # R
        ("", range(PEOPLE)),  # pandas
        ("Unnamed: 0", range(PEOPLE, 0, -1)),  # sorted, saved, and saved again
        ("id", range(1, PEOPLE + 1)),  # a database's key
    ],
)
def test_numbered_people_are_never_joined_by_the_numbers_of_rows(tmp_path, header, labels):
    ids = [str(person + 1) for person in range(PEOPLE)]
    bed = gp.Cohort.from_numpy(COUNTS, samples=ids).write_bed(tmp_path / "a")
    name, order = "sample" if header == "id" else "StudyNo", np.roll(np.arange(PEOPLE), 7)
    rows = [f"{label},{ids[p]},{IS_CASE[p]}" for label, p in zip(labels, order, strict=True)]
    clinic = written(tmp_path / "a.csv", "\n".join([f"{header},{name},dx", *rows]))
    with pytest.raises(gp.InputError, match="id_column"):
        gp.read(bed, phenotypes=clinic, outcome="dx")
    cohort = gp.read(bed, phenotypes=clinic, outcome="dx", id_column=name)
    assert np.array_equal(cohort.samples["outcome"], IS_CASE)


@pytest.mark.parametrize("column", ["FID", "famid"])
def test_a_tables_families_group_a_vcf(tmp_path, column):
    cohort = named_cohort(6, 2)
    vcf = written(tmp_path / "a.vcf", cohort_vcf(cohort))
    clinic = pl.DataFrame({column: list("aabbcc"), "IID": cohort.samples["sample_id"]})
    assert gp.read(vcf, phenotypes=clinic, groups=column).groups.tolist() == [0, 0, 1, 1, 2, 2]
    with pytest.raises(gp.InputError, match="No file has family IDs"):
        gp.read(vcf, groups="family_id")


@pytest.mark.parametrize(
    "frame",
    [
        table(GENES, smoke=IS_CASE[::-1]),
        table(["m1", "m2", "m3", "m4"], t2d=IS_CASE),
        table(cells=["AA", "AG", "GG"], arm=np.array(["C", "T"])[IS_CASE]),
    ],
)
def test_a_two_valued_column_among_genotypes_is_no_variant(frame):
    cohort = gp.Cohort.from_frame(frame, outcome="dx")
    assert cohort.variants["variant_id"].to_list() == frame.columns[1:5]
    assert f"Unused columns of the frame: {frame.columns[5]!r}." in cohort.notes


def test_a_table_of_carriers_is_read_but_not_the_outcome_among_them():
    carriers = table(GENES, cells=[0, 1, 1])
    assert gp.Cohort.from_frame(carriers, outcome="dx").shape == (PEOPLE, 4)
    with pytest.raises(gp.InputError, match="'healthy' is the outcome under another name"):
        gp.Cohort.from_frame(carriers.with_columns(healthy=1 - IS_CASE), outcome="dx")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([-1, 0, 1], "never 2"),
        ([1, 0, -1], "never 2"),
        (["A/A", "A/-", "-/-"], "deletion"),
        (["AA", "AG", "failed"], "'FAILED' for sample"),
    ],
)
def test_ambiguous_calls_are_refused(cells, message):
    with pytest.raises(gp.InputError, match=message):
        gp.Cohort.from_frame(table(cells=cells), outcome="dx")


@pytest.mark.parametrize(
    "columns",
    [
        {"rs1": ["AA", "AG", "A0", "0/G", "Undetermined"]},
        {"rs1": ["0/0", "0/1", "0/.", ".|1", "./."]},
        {"rs1.a1": ["A", "A", "A", "0", "0"], "rs1.a2": ["A", "G", "0", "G", "0"]},
    ],
)
def test_half_calls_are_counted(columns):
    cohort = gp.Cohort.from_frame(columns)
    assert cohort.to_numpy()[:, 0].tolist() == [0, 1, -1, -1, -1]
    assert "2 half calls set to missing." in cohort.notes


@pytest.mark.parametrize("code", [-99, -999])
def test_a_code_for_a_missing_covariate_is_no_measurement(tmp_path, code):
    table(age=[code, *range(1, PEOPLE)]).write_csv(tmp_path / "a.csv")
    assert gp.read(tmp_path / "a.csv", covariates="age").samples["age"][0] is None


@pytest.mark.parametrize("option", ["outcome", "covariates", "groups"])
def test_a_column_is_named_by_text(option):
    with pytest.raises(gp.InputError, match="by text"):
        gp.Cohort.from_frame(table(), **{option: 5})


def test_a_converted_table_keeps_every_name_and_allele(tmp_path):
    variants = pl.DataFrame(
        {
            "variant_id": ["rs1", "rs2", "rs3", "APOE"],
            "effect_allele": ["A", "I", "<DEL>", "4"],
            "other_allele": ["G", "D", "T", "3"],
        }
    )
    bed = gp.Cohort.from_numpy(COUNTS, variants=variants).write_bed(tmp_path / "a")
    main(["convert", str(bed), "--out", str(tmp_path / "a.csv")])
    cohort = gp.read(tmp_path / "a.csv")
    assert cohort.variants[variants.columns].equals(variants)
    assert np.array_equal(cohort.to_numpy(), COUNTS)
