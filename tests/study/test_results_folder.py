"""What a study writes, from Python and from the commands."""

import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile.outcomes import roc as metrics
from genoprofile.study import folder
from profiled import NAME, QUICK, quick_profile, with_column


def test_the_folder_holds_the_summary_the_model_and_the_tables(written, cohort):
    study, out = written
    summary = json.loads((out / "summary.json").read_text())
    assert summary["auc"] == study.auc
    assert summary["auc_interval"] == list(study.auc_interval)
    assert (summary["covariate_auc"], summary["gain"], summary["gain_interval"]) == (None,) * 3
    assert summary["method"] in study.comparison["method"]
    assert summary["variants"] == study.model.variants["variant_id"].to_list()
    assert gp.load(out / "best.model").predict(cohort).equals(study.model.predict(cohort))
    assert len(pl.read_csv(out / "predictions.tsv", separator="\t")) == 500
    assert not list(out.glob(".*"))


def test_the_report_stands_alone_and_keeps_names_as_text(written):
    class Page(HTMLParser):
        def __init__(self):
            super().__init__()
            self.tags, self.links, self.texts = set(), [], []

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)
            self.links += [value for name, value in attributes if name in ("src", "href")]

        def handle_data(self, text):
            self.texts.append(text)

    page = Page()
    page.feed((written[1] / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert NAME in page.texts
    assert len(page.links) >= 7
    assert all(link.startswith(("data:image/svg+xml", "#")) for link in page.links)


def test_earlier_results_are_replaced_only_on_request(written, cohort):
    study, out = written
    with pytest.raises(gp.InputError, match="already exists"):
        quick_profile(cohort, out=out)
    again = quick_profile(cohort, out=out, overwrite=True)
    assert again.resumed == 16 * len(QUICK)
    assert again.summary() == study.summary()


def test_fits_are_reused_only_for_the_same_data_and_options(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(gp.Study, "write", lambda *_, **__: None)

    def reused(people, method=QUICK[1], **options):
        quick_profile(cohort, methods=QUICK[1], folds=3, out=tmp_path)
        return quick_profile(people, methods=method, folds=3, out=tmp_path, **options).resumed

    counts = cohort.to_numpy().copy()
    counts[7, 30] = (counts[7, 30] + 1) % 3
    outcome = cohort.samples["outcome"].clone().scatter(0, not cohort.samples["outcome"][0])
    assert reused(cohort, prevalence=0.1) == 7
    assert reused(replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes)) == 0
    assert reused(replace(cohort, samples=cohort.samples.with_columns(outcome))) == 0
    assert reused(with_column(cohort, age=np.arange(500.0))) == 0
    assert reused(cohort, replace(QUICK[1], seed=1)) == 0
    assert len(list((tmp_path / "folds").iterdir())) == 7


def test_an_input_in_the_folder_is_never_overwritten(cohort, tmp_path):
    (tmp_path / "variants.tsv").write_text("mine")
    reader = replace(cohort, inputs=(tmp_path / "variants.tsv",))
    with pytest.raises(gp.InputError, match="is an input"):
        quick_profile(reader, out=tmp_path, overwrite=True)


def test_the_commands_go_from_a_file_to_scores(cohort, command, tmp_path):
    bed, out, clinic = cohort.write_bed(tmp_path / "study"), tmp_path / "out", tmp_path / "c.csv"
    age = np.random.default_rng(0).normal(size=500)
    cohort.samples.select("sample_id", age=pl.Series(age)).write_csv(clinic)
    table = "--covariate-table", clinic
    printed = command("profile", bed, "--out", out, "--methods", "c+t", "--folds", 3, *table)
    assert "The variants predict the disease beyond what age can." in printed
    command("predict", out / "best.model", bed, "--out", tmp_path / "scores.tsv", *table)
    alone = "--phenotypes", clinic, "--genetic-only", "--out", tmp_path / "genes.tsv.gz"
    command("predict", out / "best.model", bed, *alone)
    assert gzip.decompress((tmp_path / "genes.tsv.gz").read_bytes()).startswith(b"sample_id\t")
    scores = pl.read_csv(tmp_path / "scores.tsv", separator="\t")
    assert (
        metrics.auc(scores["probability"].to_numpy(), cohort.samples["outcome"].to_numpy()) > 0.75
    )


def test_the_demo_finds_its_truth(command, tmp_path):
    printed = command("demo", "--out", tmp_path)
    truth = pl.read_csv(tmp_path / "demo_truth.tsv", separator="\t")["variant_id"]
    assert set(truth) <= set(json.loads((tmp_path / "summary.json").read_text())["variants"])
    assert "The variants predict the disease." in printed


def test_the_demo_spares_a_later_study_in_its_folder(command, tmp_path):
    for age, name in enumerate(["demo_truth.tsv", "summary.json"]):
        (tmp_path / name).write_text("kept")
        os.utime(tmp_path / name, (age, age))
    with pytest.raises(SystemExit, match="already exists"):
        command("demo", "--out", tmp_path)


def test_a_second_run_on_one_folder_is_refused(cohort, tmp_path):
    with folder.reserved(tmp_path, folder.STUDY, False, ()), ThreadPoolExecutor(1) as other:
        refusal = other.submit(quick_profile, cohort, out=tmp_path).exception()
    assert "Another run is writing" in str(refusal)
