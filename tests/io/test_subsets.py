"""The options with which a command narrows its cohort."""

import pytest

import genoprofile as gp
from filesets import vcf_text, written
from genoprofile.cli.options import Reading

VCF = vcf_text(
    "abcd",
    "1 1 rs1 G A GT 0/0 0/0 0/0 0/1",
    "2 2 rs2;x G A GT 0/1 0/1 1/1 0/0",
    "3 3 rs3 G A,T GT 1/1 1/1 1/1 1/2",
    "X 4 rs4 G A GT 1 0 0/0 0/0",
)


@pytest.fixture
def reading(tmp_path):
    sexes = written(tmp_path / "sex.txt", "IID sex\na 1\nb 1\nc 2\nd 2\n")

    def read(**options):
        for name in options.keys() & {"keep", "remove", "extract", "exclude"}:
            options[name] = written(tmp_path / name, options[name])
        return Reading(covariate_table=sexes, **options).read([written(tmp_path / "a.vcf", VCF)], 1)

    return read


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        ({"extract": "rs1 rs3 rs4"}, [1, 3, 3, 4]),
        ({"extract": "rs1,rs3~T\nrs2;x\n"}, [1, 2, 3]),
        ({"exclude": "rs1\trs3\nabsent"}, [2, 4]),
        ({"exclude": ""}, [1, 2, 3, 3, 4]),
        ({"chr": ["1-2"]}, [1, 2]),
        ({"chr": ["chr1,23"]}, [1, 4]),
        ({"maf": 0.125}, [1, 2, 3, 3, 4]),
        ({"maf": 0.15}, [2, 4]),
        ({"maf": 0.2}, [2]),
        ({"maf": 0.01, "remove": "d"}, [2, 4]),
    ],
)
def test_variants_are_narrowed(reading, options, positions):
    assert reading(**options).variants["pos"].to_list() == positions


def test_only_whole_chromosomes_keep_absent_sites_as_reference(reading):
    assert reading(absent_as_reference=True, chr=["1"]).absent_as_reference
    assert not reading(absent_as_reference=True, exclude="rs1", chr=["2"]).absent_as_reference


@pytest.mark.parametrize(
    ("options", "people"),
    [
        ({"keep": "a b c"}, "abc"),
        ({"keep": "f b"}, "b"),
        ({"keep": "a a\nb b\n"}, "ab"),
        ({"remove": "#FID IID\nf a\nf z\n"}, "bcd"),
        ({"remove": "z"}, "abcd"),
        ({"remove": ""}, "abcd"),
    ],
)
def test_samples_are_narrowed(reading, options, people):
    assert "".join(reading(**options).samples["sample_id"]) == people


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chr": ["9"]}, "--chr 9 leaves no variants"),
        ({"maf": 0.7}, "maf must be"),
        ({"remove": "a\nb\nc\nd"}, "removes every sample"),
        ({"extract": "rs9"}, "No ID"),
    ],
)
def test_nothing_left_is_an_error(reading, options, message):
    with pytest.raises(gp.InputError, match=message):
        reading(**options)
