"""What every command does: its log, --quiet, --out -, and how it ends when things go wrong."""

import os
import signal
import subprocess
import sys
import time
from io import BytesIO

import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort
from genoprofile.runtime.files import claimed

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs pipes and signals")


@pytest.fixture
def bed(tmp_path):
    names = pl.DataFrame({"variant_id": [f"変異{number}" for number in range(20)]})
    cohort = additive_cohort(200, 20)
    variants = cohort.variants.with_columns(names)
    renamed = gp.Cohort.from_numpy(
        cohort.to_numpy(), outcome=cohort.samples["outcome"], variants=variants
    )
    return renamed.write_bed(tmp_path / "study")


def started(*words, **options):
    return subprocess.Popen([sys.executable, "-m", "genoprofile", *map(str, words)], **options)


def test_a_quiet_command_still_logs_its_version_words_and_inputs(bed, command, tmp_path):
    assert command("associate", bed, "--out", tmp_path / "tests.tsv", "--quiet") == ""
    log = (tmp_path / "tests.tsv.log").read_text(encoding="utf-8")
    assert log.startswith(f"genoprofile {gp.__version__}\nCommand: genoprofile associate")
    assert f"Input: {bed}" in log
    assert "Tested 20" in log


def test_another_programs_log_is_spared(bed, command, tmp_path):
    (tmp_path / "clean.log").write_text("PLINK v2")
    command("qc", bed, "--out", tmp_path / "clean")
    assert (tmp_path / "clean.log").read_text() == "PLINK v2"
    assert (tmp_path / "clean.genoprofile.log").exists()


def test_standard_output_holds_the_table_alone_on_a_narrow_terminal(bed):
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    with started("associate", bed, "--out", "-", stdout=subprocess.PIPE, env=narrow) as run:
        table = pl.read_csv(BytesIO(run.communicate()[0]), separator="\t")
    assert run.returncode == 0
    assert table["variant_id"].to_list() == [f"変異{number}" for number in range(20)]


@posix_only
def test_a_reader_that_has_gone_costs_no_file(bed, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with started(
        "qc", bed, "--out", tmp_path / "clean", stdout=writer, stderr=subprocess.PIPE
    ) as run:
        os.close(writer)
        assert b"Traceback" not in run.communicate()[1]
    assert run.returncode == 0
    assert gp.read(tmp_path / "clean.bed").shape == (200, 20)


def test_an_output_that_another_run_holds_is_refused(bed, tmp_path):
    out = tmp_path / "tests.tsv"
    with claimed(out), started("associate", bed, "--out", out, stderr=subprocess.PIPE) as run:
        assert b"Another run is writing" in run.communicate()[1]
    assert not list(tmp_path.glob(".*"))


def test_an_unwritable_output_is_found_before_the_work(bed, command, monkeypatch):
    monkeypatch.delattr("genoprofile.cli.options.Reading.read")
    with pytest.raises(SystemExit, match="could not be written"):
        command("associate", bed, "--out", bed / "tests.tsv")


@posix_only
def test_a_terminated_run_leaves_no_hidden_file(tmp_path):
    out = tmp_path / "out"
    sizes = "--samples", 20_000, "--variants", 100_000
    with started("simulate", *sizes, "--out", out / "big") as run:
        while not list(out.glob(".*")):
            assert run.poll() is None
            time.sleep(0.002)
        run.terminate()
    assert run.returncode == 128 + signal.SIGTERM
    assert not list(out.iterdir())


def test_a_lack_of_memory_in_numpy_is_one_message(bed, command, monkeypatch, tmp_path):
    monkeypatch.setattr("genoprofile.cli.options.Reading.read", lambda *_: bytearray(1 << 60))
    with pytest.raises(SystemExit, match="not enough memory"):
        command("associate", bed, "--out", tmp_path / "tests.tsv")
