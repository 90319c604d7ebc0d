"""Tables that we write, and the limits on those that we read."""

import polars as pl
import pytest

import genoprofile as gp
from filesets import written
from genoprofile.io.tables import subsets
from genoprofile.io.tables.reader import read_table
from genoprofile.io.tables.writer import write_table

IDS = ["-S0", "=1+1", "@x", "'-S0", "''+a", "'plain", "-5", "a,b", 'say"x']


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.tsv.gz", "a.parquet"])
def test_our_tables_read_back_as_written(tmp_path, name):
    table = pl.DataFrame({"sample_id": IDS, "+dose": [str(n) for n in range(len(IDS))]})
    write_table(table, tmp_path / name, overwrite=False)
    assert read_table(tmp_path / name).equals(table)


def test_a_spreadsheet_gets_no_formula_and_a_list_still_joins(tmp_path):
    cohort = gp.Cohort.from_numpy([[0]] * 3, samples=["-S0", "=S1", "S2"])
    write_table(cohort.samples["sample_id",][:2], tmp_path / "a.tsv", overwrite=False)
    assert (tmp_path / "a.tsv").read_text().split() == ["sample_id", "'-S0", "'=S1"]
    assert subsets.kept(cohort, tmp_path / "a.tsv").shape[0] == 2


@pytest.mark.parametrize("name", ["a.parquet", "a.tsv", "a.csv.gz"])
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, name):
    resource = pytest.importorskip("resource")
    table = pl.select(value=pl.int_range(300_000).hash())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        with pytest.raises(gp.ResourceError, match="could not be written"):
            write_table(table, tmp_path / name, overwrite=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not any(tmp_path.iterdir())


def test_a_million_columns_are_refused(tmp_path):
    path = written(tmp_path / "a.csv", "id" + ",m" * 10**6 + "\na" + ",0" * 10**6 + "\n")
    with pytest.raises(gp.InputError, match=r"1,000,001 columns, and the limit .* is 500,000"):
        gp.read(path)
