"""Tables with a row for each variant, and the chromosomes of other species."""

import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from filesets import counts_of, named_cohort, vcf_text, written

HAPMAP = (
    "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode S1 S2 S3\n"
)
HAPMAP += "m1 G/A 1 100 + NA NA NA NA NA NA GG AG AA\nm2 C/T 1 200 + NA NA NA NA NA NA TT NN CT\n"
TRAW = (
    "CHR SNP (C)M POS COUNTED ALT F1_S1 F2_S2 F3_S3\n1 m1 0 100 A G 0 1 2\n1 m2 0 200 T C 2 NA 1\n"
)
CALLS = [("m1", 100, ["GG", "AG", "AA"]), ("m2", 200, ["TT", "--", "CT"])]
REPORT = "[Header]\nGSGT Version,2.0.4\nNum SNPs,2\n[Data]\n"
LONG = (
    REPORT
    + "SNP Name,Sample ID,Allele1 - AB,Allele2 - AB,Allele1 - Plus,Allele2 - Plus,Chr,Position\n"
)
LONG += "".join(
    f"{name},S{person + 1},A,B,{calls[person][0]},{calls[person][1]},1,{position}\n"
    for person in range(3)
    for name, position, calls in CALLS
)
LAYOUTS = {
    "a.hmp.txt": HAPMAP.replace(" ", "\t"),
    "iupac.hmp.txt": HAPMAP.replace("GG AG AA", "G R A").replace("TT NN CT", "T N Y"),
    "a.traw": TRAW.replace(" ", "\t"),
    "traw.txt": TRAW,
    "report.csv": LONG,
    "studio.txt": "Name\tChr\tPosition\tS1.GType\tS1.Top Alleles\tS1.Score\tS2.Top Alleles\t"
    "S3.Top Alleles\nm1\t1\t100\tBB\tGG\t0.9\tAG\tAA\nm2\t1\t200\tAA\tTT\t0.8\t--\tCT\n",
    "dosage.txt": "SNP CHR BP A1 A2 S1 S2 S3\nm1 1 100 A G 0 1 2\nm2 1 200 T C 2 NA 1\n",
    "plain.csv": "marker,chr,pos,ref,alt,gene,S1,S2,S3\n"
    "m1,1,100,G,A,FTO,0,1,2\nm2,1,200,C,T,,2,,1\n",
}
PERSON = [
    ("rs1", "1", 100, "AG"),
    ("rs2", "1", 200, "TT"),
    ("rs3", "1", 300, "--"),
    ("i5", "X", 5, "A"),
]
COMMENTS = "# Raw data, on the plus strand; see the help pages.\n#\n" * 10
EXPORTS = {
    "one column": COMMENTS + "# rsid\tchromosome\tposition\tgenotype\n"
    + "".join("\t".join(map(str, row)) + "\n" for row in PERSON),
    "two columns": COMMENTS + "rsid\tchromosome\tposition\tallele1\tallele2\n"
    + "".join(f"{n}\t{c}\t{p}\t{g[0]}\t{g[-1]}\n" for n, c, p, g in PERSON)
    .replace("X", "23").replace("-", "0"),
    "quoted": "RSID,CHROMOSOME,POSITION,RESULT\n"
    + "".join(",".join(f'"{cell}"' for cell in row) + "\r\n" for row in PERSON),
}  # fmt: skip


@pytest.mark.parametrize("name", LAYOUTS)
def test_variants_in_rows_are_read_the_right_way_round(tmp_path, name):
    cohort = gp.read(written(tmp_path / name, LAYOUTS[name]))
    assert cohort.samples["sample_id"].to_list() == ["S1", "S2", "S3"]
    assert cohort.variants.select("variant_id", "chrom", "pos").rows() == [
        ("m1", "1", 100),
        ("m2", "1", 200),
    ]
    counts, is_named = (
        cohort.to_numpy(dosages=True),
        cohort.variants["effect_allele"].is_in(["A", "T"]),
    )
    assert is_named.all() or name in ("report.csv", "studio.txt")
    np.testing.assert_array_equal(
        np.where(is_named, counts, 2 - counts).T, [[0, 1, 2], [2, np.nan, 1]]
    )


@pytest.mark.parametrize("form", ["{}{}", "{}/{}", "{}{}|0.87"])
def test_a_matrix_of_letters_gives_the_cohort_back(tmp_path, form):
    cohort = named_cohort(9, 7, missing=0.1)
    lines = ["," + ",".join(cohort.samples["sample_id"])]
    for (name, _, _, one, two), calls in zip(
        cohort.variants.rows(), cohort.to_numpy().T, strict=True
    ):
        cells = [form.format(*pair) for pair in [(two, two), (one, two), (one, one), "--"]]
        lines.append(",".join([f"m{name}", *np.array(cells)[calls]]))
    found = gp.read(written(tmp_path / "a.csv", REPORT + "\n".join(lines)))
    found = replace(found, variants=found.variants.with_columns(cohort.variants["variant_id"]))
    assert np.array_equal(counts_of(found, cohort), cohort.to_numpy())


def test_dosages_in_tables_are_kept_either_way_round(tmp_path):
    rows = (
        "#%affymetrix\n" * 70 + "probeset_id\ta.CEL\tb.CEL\nm1\t0.25\t2\nm2\t0.5\t1.5\nm3\t-1\t1\n"
    )
    for text in rows, "id,m1,m2,m3\na,0.25,0.5,NA\nb,2,1.5,1\n":
        path = written(tmp_path / "a.txt", text)
        cohort = gp.read(path)
        assert cohort.samples["sample_id"].to_list() == ["a", "b"]
        expected = [[0.25, 0.5, np.nan], [2, 1.5, 1]]
        np.testing.assert_allclose(cohort.to_numpy(dosages=True), expected, atol=1e-4)
        assert gp.read(path, hard_call_threshold=0.3).to_numpy().tolist() == [
            [0, -1, -1],
            [2, -1, 1],
        ]


@pytest.mark.parametrize("calls", [[0, 1, 2], ["AA", "AG", None]])
def test_people_in_rows_may_have_a_variant_named_snp(calls):
    assert gp.Cohort.from_frame({"snp": calls, "locus": calls}).shape == (3, 2)


def test_a_third_allele_splits_its_variant():
    frame = {"snp": ["m1", "m2"], "a": ["AA", "GG"], "b": ["AC", "GG"], "c": ["AT", "00"]}
    cohort = gp.Cohort.from_frame(frame)
    assert cohort.variants["effect_allele", "other_allele"].rows() == [
        ("C", "A"),
        ("T", "A"),
        (None, "G"),
    ]
    assert cohort.to_numpy().T.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, -1]]


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("suffix", [".txt", ".zip"])
def test_a_consumer_export_is_one_person(tmp_path, name, suffix):
    written(tmp_path / "me.txt", EXPORTS[name])
    with zipfile.ZipFile(tmp_path / "me.zip", "w") as archive:
        archive.writestr("genome.txt", EXPORTS[name])
    cohort = gp.read(tmp_path / f"me{suffix}")
    assert cohort.samples["sample_id"].to_list() == ["me"]
    assert cohort.variants.rows() == [
        ("rs1", "1", 100, "G", "A"), ("rs2", "1", 200, None, "T"), ("rs3", "1", 300, None, None),
        ("i5", "X", 5, None, "A"),
    ]  # fmt: skip
    assert cohort.to_numpy().tolist() == [[1, 0, -1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HAPMAP.replace("NN", "C?T"), r"variant 'm2' holds 'C\?T' for 'S2'"),
        (TRAW.replace("NA", "3"), "variant 'm2' holds '3' for 'F2_S2'"),
        (TRAW.replace("200", "2.5"), "position '2.5'"),
        (HAPMAP.replace("S3", "S1"), "duplicate sample IDs: 'S1'"),
        (LONG.replace("m2,S3", "m2,S1"), "several calls of 'm2' for sample 'S1'"),
        ("snp,chr,pos,beta\nrs1,1,5,-0.2\nrs2,1,6,3.5\n", "no genotypes"),
    ],
)
def test_a_faulty_table_is_refused_by_place_and_value(tmp_path, text, message):
    with pytest.raises(gp.InputError, match=message):
        gp.read(written(tmp_path / "a.txt", text))


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("22 23 24 25 26 27 29 X", {}, "22 23 24 25 26 27 29 X"),
        ("chr23 chr24 chrX", {}, "23 24 X"),
        ("23 26 27", {"autosomes": 26}, "23 26 X"),
        ("19 20 21", {"autosomes": 19}, "19 X Y"),
        ("1.0 01 23 24 25 26", {}, "1 1 X Y XY MT"),
    ],
)
def test_no_autosome_is_renamed(tmp_path, names, options, expected):
    records = [f"{name} {at} . G A GT 0/1" for at, name in enumerate(names.split(), 1)]
    cohort = gp.read(written(tmp_path / "a.vcf", vcf_text("a", *records)), **options)
    assert cohort.variants["chrom"].to_list() == expected.split()


def test_a_header_or_an_array_shows_the_species_too(tmp_path):
    text = vcf_text("a", "23 5 . G A GT 0/1").replace("#CHROM", "##contig=<ID=29>\n#CHROM")
    cohort = gp.read(written(tmp_path / "a.vcf", text))
    assert (cohort.variants["chrom"].item(), cohort.autosomes) == ("23", 29)
    variants = pl.DataFrame({"variant_id": ["a", "b"], "chrom": [23.0, 29.0]})
    cohort = gp.Cohort.from_numpy([[0, 1]], variants=variants)
    assert cohort.variants["chrom"].to_list() == ["23", "29"]
