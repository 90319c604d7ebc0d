"""Tables of phenotypes and genotypes, as people save them."""

import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import genoprofile as gp
from filesets import counts_of, letter_table, named_cohort, vcf_text, write_plink, written

COHORT = named_cohort(12, 4)
ROWS = [["id", "status", "bmi", "site", "rs1", "rs2", "rs3"]] + [
    [f"p{p}", ["control", "case"][p % 2], f"{20 + p}.5", ["Oslo", "São Paulo"][p % 3 == 0]]
    + [str(call) if call >= 0 else "NA" for call in COHORT.to_numpy()[p, :3]]
    for p in range(12)
]


def joined(separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in ROWS)


SAVINGS = {
    "tabs": joined("\t"),
    "semicolons and decimal commas": joined(";").replace(".", ","),
    "spaces": joined("  ", cell=lambda cell: f'"{cell}"' if " " in cell else cell),
    "spaces after commas": joined(", "),
    "quotes": joined(cell=lambda cell: f'"{cell}"'),
    "CRLF and a BOM": "\ufeff" + joined(end="\r\n"),
    "CR": joined(end="\r"),
    "no last line end": joined()[:-1],
    "blank rows": "\n" + joined(end="\n\n,,,,,,\n"),
    "a title": "Asthma study, 2021\n\n" + joined(),
    "a padded title": "Asthma study,,,,,,\n,,,,,,\n" + joined(),
    "a separator line": "sep=;\n" + joined(";"),
    "trailing separators": joined(end=",,\n"),
    "letter case": joined().replace("id,status,bmi", "ID,Status,BMI").replace("case", "CASE"),
    "decomposed accents": joined().replace("ã", "a\u0303"),
    "gzip": gzip.compress(joined().encode()),
}


def both_readings(path, folder):
    """As a table of genotypes, and as one of phenotypes."""
    options = {"outcome": "status", "covariates": ["bmi", "site"]}
    own = gp.read(path, **options)
    side = gp.read(write_plink(folder / "a.bed", COHORT), phenotypes=path, **options)
    assert np.array_equal(own.to_numpy(), COHORT.to_numpy()[:, :3])
    expected = [(row[0], row[1] == "case", float(row[2]), row[3]) for row in ROWS[1:]]
    for cohort in (own, side):
        assert cohort.samples.select("sample_id", "outcome", "bmi", "site").rows() == expected


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_table_gives_the_clean_result(tmp_path, saving):
    both_readings(written(tmp_path / "a.csv", SAVINGS[saving]), tmp_path)


def test_a_workbook_with_a_title_gives_the_clean_result(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["Asthma study"], [], *ROWS]):
            sheet.write_row(place, 1, row)
    both_readings(tmp_path / "a.xlsx", tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (joined().replace("p3,case,", "p3,"), "line 5: the row has 6 cells"),
        (joined().replace("p3,", 'p3,"'), "line 5: a quotation mark is never closed"),
        (joined().encode("utf-16"), "UTF-8"),
        (joined().replace("p3,", "p2,"), "duplicate sample IDs: 'p2'"),
        (joined().replace("23.5", "#DIV/0!"), "holds numbers, but also '#DIV/0!'"),
        (joined().replace("23.5", "inf"), "infinite"),
        (re.sub(r"(2\d\.5)", r"(\1)", joined()), r"but also '\(20.5\)'"),
        (re.sub(r"(\d\d)\.5", r"\1 500", joined()), "but also '20 500'"),
        (joined(";").replace(".", ",").replace("23,5", "1.235"), "line 5: .* 1.235 may mark"),
        (joined() + "Total,,312,,9,11,7\n", "ends with a row 'Total'"),
        (joined()[:-2] + "3\n", "column 'rs3' holds '.*3' for sample 12"),
        (",".join(ROWS[0]), "no rows"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_table_gets_a_message_with_the_cause(tmp_path, content, message):
    with pytest.raises(gp.InputError, match=message):
        gp.read(written(tmp_path / "a.csv", content), outcome="status", covariates="bmi")


def test_a_typeset_minus_is_a_minus(tmp_path):
    path = written(tmp_path / "a.csv", joined().replace("20.5", "\u221220.5"))
    assert gp.read(path, covariates="bmi").samples["bmi"][:2].to_list() == [-20.5, 21.5]


@pytest.mark.parametrize(
    ("between", "missing"), [("", "NA"), ("/", "00"), (" ", "--"), ("", None), ("|", "0|0")]
)
def test_letter_tables_count_the_minor_allele(tmp_path, between, missing):
    cohort = named_cohort(40, 6, missing=0.1)
    letter_table(cohort, between, missing).write_csv(tmp_path / "a.csv")
    found = gp.read(tmp_path / "a.csv")
    assert np.array_equal(counts_of(found, cohort), cohort.to_numpy())
    assert (np.ma.masked_less(found.to_numpy(), 0).mean(axis=0) <= 1).all()


@pytest.mark.parametrize("names", [("m1.a1", "m1.a2"), ("m1_1", "m1_2"), ("m1", "m1")])
def test_two_columns_make_one_snp(tmp_path, names):
    text = f"id,{names[0]},{names[1]}\na,A,G\nb,G,G\nc,0,0\nd,G,G\ne,A,A\n"
    cohort = gp.read(written(tmp_path / "a.csv", text))
    assert cohort.variants.rows() == [("m1", None, None, "A", "G")]
    assert cohort.to_numpy().ravel().tolist() == [1, 0, -1, 0, 2]


def test_a_marker_with_three_alleles_is_split_and_one_with_many_is_refused():
    cohort = gp.Cohort.from_frame({"rs1": ["AA", "AC", "AT", "CC", "AA"]})
    assert cohort.variants["effect_allele"].to_list() == ["C", "T"]
    assert cohort.to_numpy().T.tolist() == [[0, 1, 0, 2, 0], [0, 0, 1, 0, 0]]
    with pytest.raises(gp.InputError, match="'DRB' is multi-allelic"):
        gp.Cohort.from_frame({"DRB.a1": [1, 3, 7, 11], "DRB.a2": [4, 4, 13, 15]})


@pytest.mark.parametrize("calls", [["AA", "AG", "GG", "AG"], [0, 1, 2, 1]])
def test_a_phenotype_beside_snps_is_not_taken_for_one(calls):
    others = {"smoke": [0, 1, 1, 0], "severity": [0, 1, 2, 2], "asthma2010": [1, 0, 1, 0]}
    snps = {f"rs{number}": calls for number in range(1, 5)}
    cohort = gp.Cohort.from_frame({**others, "pc1": [0.01, 0.02, 0.0, 0.03], **snps})
    assert cohort.variants["variant_id"].to_list() == list(snps)
    assert "Unused columns of the frame: 'smoke', 'severity', 'asthma2010', 'pc1'" in str(cohort)


def test_one_typo_does_not_cost_a_variant():
    frame = {"m1": ["AA", "AG"] * 30, "m2": ["CT"] * 59 + ["CX"]}
    with pytest.raises(gp.InputError, match="column 'm2' holds 'CX' for sample 60"):
        gp.Cohort.from_frame(frame)


def test_pandas_and_polars_frames_of_mixed_types_agree():
    columns = {
        "y": [True, False, True],
        "rs1": [0, 1, 2],
        "rs2": [0.0, np.nan, 1.96],
        "rs3": ["2", None, "0"],
    }
    ids = ["007", "1e5", "NA"]
    for frame in (
        pd.DataFrame(columns, pd.Index(ids, name="IID")),
        pl.DataFrame({"IID": ids} | columns),
    ):
        cohort = gp.Cohort.from_frame(frame, outcome="y")
        assert cohort.samples.select("sample_id", "outcome").rows() == list(
            zip(ids, columns["y"], strict=True)
        )
        assert cohort.to_numpy().tolist() == [[0, 0, 2], [1, -1, -1], [2, 2, 0]]


def outcomes_from(folder, text, ids="abcd", families=None, **options):
    cohort = gp.Cohort.from_numpy(
        np.zeros((len(ids), 1)), samples=list(ids), variants=COHORT.variants[:1]
    )
    path = write_plink(folder / "a.bed", cohort, families=families)
    cohort = gp.read(path, phenotypes=written(folder / "p.txt", text), **options)
    return cohort.samples["outcome"].to_list(), str(cohort)


def test_rows_are_joined_by_id_and_both_sides_losses_are_shown(tmp_path):
    outcomes, shown = outcomes_from(tmp_path, "id,y\nd,1\nx,1\nb,0\na,1\nz,0\n")
    assert outcomes == [True, False, None, True]
    assert "4 samples (2 cases, 1 control, 1 unknown)" in shown
    assert re.search(r"1 sample not in .*: 'c'", shown)
    assert re.search(r"2 rows of .* not in the cohort: 'x', 'z'", shown)


@pytest.mark.parametrize(
    "text",
    [
        "IID y\nNA 1\n1e5 0\n007 1\n7 0\n100000 1\n",
        "#IID\ty\nNA\t1\n1e5\t0\n007\t1\n7\t0\n",
        "#FID IID y\nf NA 1\nf 1e5 0\nf 007 1\ng 007 0\n",
        "sample,y\nf_NA,1\nf_1e5,0\nf_007,1\n",
    ],
)
def test_ids_stay_text(tmp_path, text):
    assert outcomes_from(tmp_path, text, ["007", "1e5", "NA"], ["f"] * 3)[0] == [True, False, True]


def test_ids_that_repeat_across_families_need_the_family(tmp_path):
    assert outcomes_from(tmp_path, "FID IID y\ng 1 1\nf 1 0\n", "1", ["f"], case=1)[0] == [False]
    with pytest.raises(gp.InputError, match="stand for several people"):
        outcomes_from(tmp_path, "FID IID y\ng 1 1\nh 1 0\n", "1", ["f"])
    with pytest.raises(gp.InputError, match="leading zeros"):
        outcomes_from(tmp_path, "IID y\n7 1\n8 0\n", ["007", "008"])


def test_vcf_names_are_joined_as_family_and_id(tmp_path):
    path = written(tmp_path / "a.vcf", vcf_text(["f_1", "g_1"], "1 5 . A C GT 0/0 0/1"))
    table = written(tmp_path / "p.txt", "FID IID y\ng 1 1\nf 1 0\n")
    assert gp.read(path, phenotypes=table).samples["outcome"].to_list() == [False, True]


def coded(values):
    return "id,y\n" + "".join(f"{p},{v}\n" for p, v in zip("abcd", values.split(","), strict=True))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        *(
            (values, {})
            for values in ["1,0,-9,1", "2,1,NA,2", "1.0,0.0,,1.0", "TRUE,false,NA,True"]
        ),
        *((values, {}) for values in ["Case,CONTROL,-9,case", "Yes,no,n/a,YES", "2.0,1.0,-9.0,2"]),
        ("2,0,NA,2", {"case": 2}),
        ("2,1,0,2", {"case": "2"}),
        ("0,1,,0", {"case": 0}),
        ("Asthma,well,,asthma", {"case": "asthma"}),
        ("asthma,well,copd,asthma", {"case": "asthma", "control": "well"}),
    ],
)
def test_every_coding_gives_one_outcome(tmp_path, values, options):
    assert outcomes_from(tmp_path, coded(values), **options)[0] == [True, False, None, True]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ("2,0,0,2", {}, "Pass case="),
        ("2,1,0,2", {}, "Pass case=2"),
        ("asthma,well,,well", {}, "Pass case="),
        ("0.3,1.2,0.7,2", {"kind": "binary"}, "continuous"),
        ("asthma,well,,well", {"case": "copd"}, "never case='copd'"),
        ("asthma,well,copd,well", {"case": "copd"}, "Pass control="),
    ],
)
def test_an_unclear_outcome_is_refused(tmp_path, values, options, message):
    with pytest.raises(gp.InputError, match=message):
        outcomes_from(tmp_path, coded(values), **options)


def test_a_fam_of_zeros_and_ones_has_no_cases_until_told(tmp_path):
    path = write_plink(tmp_path / "a.bed", COHORT, outcomes=[0, 1] * 6)
    with pytest.raises(gp.InputError, match="case=1"):
        gp.RandomForest().fit(gp.read(path))
    assert gp.read(path, case=1).samples["outcome"].to_list() == [False, True] * 6
    write_plink(path, COHORT, outcomes=[2] * 12)
    with pytest.raises(gp.InputError, match="12 cases, 0 controls"):
        gp.RandomForest().fit(gp.read(path))


def test_frames_join_a_cohort_by_id():
    frame = pl.DataFrame(
        {"id": ["p2", "p1", "p0"], "age": [3, 2, 1], "ill": [1, 0, 1], "home": list("xyx")}
    )
    cohort = (
        COHORT.with_outcome(frame, "ill").with_covariates(frame, "age").with_groups(frame, "home")
    )
    assert cohort.samples[:4].select("outcome", "age").rows() == [
        (True, 1),
        (False, 2),
        (True, 3),
        (None, None),
    ]
    assert cohort.groups[0] == cohort.groups[2] and len(set(cohort.groups)) == 11


def test_awkward_covariates_fit_and_an_unseen_level_has_a_prediction(tmp_path):
    cohort = named_cohort(120, 8, outcome=np.arange(120) % 2)
    rows = [
        f"p{p},{'ill' if p % 10 == 1 else 'xy'[p % 3 == 0]},7,{p},{2 * p},{p % 7 or ''}\n"
        for p in range(120)
    ]
    text, path = "id,site,same,age,twice,gaps\n" + "".join(rows), cohort.write_bed(tmp_path / "a")
    with pytest.warns(gp.GenoprofileWarning):
        model = gp.PenalizedRegression().fit(
            gp.read(path, covariate_table=written(tmp_path / "c.csv", text))
        )
        other = gp.read(
            path, covariate_table=written(tmp_path / "c.csv", text.replace(",x,", ",new,"))
        )
        assert model.predict(other)["score"].is_finite().all()
    assert "same" in str(model) and "twice" in str(model)


def test_public_tables(data):
    crohn = gp.read(data / "gap.datasets/crohn.csv", outcome="crohn", case=2)
    assert (crohn.shape, crohn.samples["outcome"].sum()) == ((387, 103), 144)
    with pytest.raises(gp.InputError, match="multi-allelic"):
        gp.read(data / "haplo.stats/hla.demo.tab")
    folder = data / "regenie"
    cohort = gp.read(
        folder / "example.bed",
        phenotypes=folder / "phenotype_bin_wNA.txt",
        outcome="Y1",
        covariate_table=folder / "covariates.txt",
    )
    assert cohort.covariates == ("V1", "V2", "V3") and cohort.samples["outcome"][:2].to_list() == [
        True,
        False,
    ]


def test_plinks_tables_need_no_header(tmp_path):
    covariates = written(tmp_path / "c.txt", "b b 0.5 0.5\na a NA -1\nc c 2 3\n")
    outcomes, shown = outcomes_from(tmp_path, "b b 2\nc c -9\na a 1\n", covariate_table=covariates)
    assert outcomes == [False, True, None, None]
    assert "Covariates: COVAR1, COVAR2" in shown


def test_the_outcome_cannot_slip_in_among_a_whole_table_of_covariates(tmp_path):
    cohort = named_cohort(outcome=np.arange(30) % 2)
    frame = cohort.samples.select("sample_id", age=pl.int_range(30), ill=pl.col("outcome") + 1)
    with pytest.raises(gp.InputError, match="'ill' is the outcome"):
        gp.read(cohort.write_bed(tmp_path / "a"), covariate_table=frame)
    with pytest.raises(gp.InputError, match="'ill' is the outcome"):
        cohort.with_covariates(frame)


def test_a_vcf_under_another_name_is_not_read_as_a_table(tmp_path):
    path = written(
        tmp_path / "a.txt", vcf_text("ab", "1 5 x A C GT 0/0 0/1", "1 6 y A C GT 1/1 0/1")
    )
    assert gp.read(path).to_numpy().tolist() == [[0, 2], [1, 1]]
