import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort


@pytest.fixture(scope="module")
def cohort():
    return additive_cohort(200, 30)


@pytest.fixture(scope="module")
def model(cohort):
    return gp.AUCRF(trees=20).fit(cohort, inference=False)


def rewritten(model, member, change):
    saved = BytesIO()
    with zipfile.ZipFile(BytesIO(model.to_bytes())) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return saved.getvalue()


def test_a_model_predicts_alike_in_a_new_process(model, cohort, tmp_path):
    swapped = replace(
        cohort,
        genotypes=cohort.genotypes.take_variants(np.arange(30), flip=True),
        variants=cohort.variants.with_columns(
            effect_allele="other_allele", other_allele="effect_allele"
        ),
    )
    swapped.take_variants(np.arange(30)[::-1]).write_bed(tmp_path / "new")
    model.save(tmp_path / "a.model")
    arguments = ["predict", "a.model", "new.bed", "--out", "scores.tsv"]
    subprocess.run([sys.executable, "-m", "genoprofile", *arguments], cwd=tmp_path, check=True)
    scores = pl.read_csv(tmp_path / "scores.tsv", separator="\t")["score"]
    assert scores.equals(model.predict(cohort)["score"])


def test_a_model_opens_whole_and_names_no_person(model):
    again = gp.Model.from_bytes(model.to_bytes())
    assert again.to_bytes() == model.to_bytes()
    assert again.curve.equals(model.curve) and repr(again) == repr(model)
    with zipfile.ZipFile(BytesIO(model.to_bytes())) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            text = (
                content.decode() if name.endswith(".json") else pl.read_parquet(content).write_csv()
            )
            assert "sample1" not in text


def test_saving_never_loses_a_file(model, tmp_path):
    path = tmp_path / "a.model"
    path.write_text("earlier")
    with pytest.raises(gp.InputError, match="overwrite"):
        model.save(path)
    assert path.read_text() == "earlier"
    model.save(path, overwrite=True)
    assert sorted(tmp_path.iterdir()) == [path, tmp_path / "a.model.roster"]
    assert gp.load(path).method == "AUCRF"
    with pytest.raises(gp.ResourceError, match="could not be written"):
        model.save(path / "inside.model")


def test_a_newer_format_says_so(model):
    def newer(manifest):
        return json.dumps(json.loads(manifest) | {"format": 3})

    with pytest.raises(gp.InputError, match=r"format 3.*Upgrade"):
        gp.Model.from_bytes(rewritten(model, "manifest.json", newer))


@pytest.mark.parametrize("column", ["link", "value"])
def test_a_tree_that_loops_or_points_outside_is_refused(model, column):
    def damage(parquet):
        changed = BytesIO()
        bad = pl.lit({"link": 1, "value": 10**6}[column], pl.UInt32)
        pl.read_parquet(parquet).with_columns(bad.alias(column)).write_parquet(changed)
        return changed.getvalue()

    with pytest.raises(gp.InputError, match="malformed"):
        gp.Model.from_bytes(rewritten(model, "scorer/nodes.parquet", damage))


@pytest.mark.parametrize("salt", [0.5, "x", -1, None])
def test_a_salt_that_is_no_whole_number_is_refused(model, salt):
    def change(text):
        manifest = json.loads(text)
        manifest["model"]["parts"]["roster"]["values"]["salt"] = salt
        return json.dumps(manifest)

    with pytest.raises(gp.InputError, match="salt"):
        gp.Model.from_bytes(rewritten(model, "manifest.json", change))


@pytest.mark.parametrize(
    ("member", "column"),
    [
        ("terms.parquet", pl.lit(None, pl.String).alias("covariate")),
        ("terms.parquet", pl.lit(1e-310).alias("scale")),
        ("scorer/covariates.parquet", pl.lit(1e308).alias("weight")),
    ],
)
def test_gaps_and_absurd_numbers_are_refused(cohort, member, column):
    def change(parquet):
        changed = BytesIO()
        pl.read_parquet(parquet).with_columns(column).write_parquet(changed)
        return changed.getvalue()

    aged = cohort.with_covariates(cohort.samples.select("sample_id", age=pl.int_range(pl.len())))
    with pytest.raises(gp.InputError, match="damaged"):
        gp.Model.from_bytes(rewritten(gp.ClumpThreshold().fit(aged), member, change))


def test_damage_gives_an_error_or_the_same_scores(model, cohort):
    saved, expected, rng = model.to_bytes(), model.predict(cohort), np.random.default_rng(0)
    refused = 0
    for place in rng.integers(len(saved), size=30):
        for damaged in (
            saved[:place],
            saved[:place] + bytes([saved[place] ^ 0x10]) + saved[place + 1 :],
        ):
            try:
                assert gp.Model.from_bytes(damaged).predict(cohort).equals(expected)
            except gp.InputError:
                refused += 1
    assert refused > 50


@pytest.mark.parametrize("kind", ["rows", "text", "repeated text"])
def test_a_table_that_inflates_is_refused(model, kind, monkeypatch):
    monkeypatch.setattr("genoprofile.models.archive.SPARE_BYTES", 0)
    columns = {
        "rows": pl.repeat(False, 1_000_000),
        "text": pl.lit("A" * 10_000_000),
        "repeated text": pl.repeat("A" * 10_000, 1000, dtype=pl.Categorical).cast(pl.String),
    }
    pl.select(columns[kind]).write_parquet(parquet := BytesIO(), statistics=False)
    with pytest.raises(gp.InputError, match="unpacks to far more"):
        gp.Model.from_bytes(rewritten(model, "variants.parquet", lambda _: parquet.getvalue()))


def test_a_large_regular_score_is_not_taken_for_one_that_inflates():
    weights = pl.select(chrom=pl.lit("1"), pos=pl.int_range(1, 100_001), A1=pl.lit("A"), beta=1.0)
    assert len(gp.Model.from_bytes(gp.read_score(weights).to_bytes()).variants) == 100_000


def test_a_score_is_never_saved_over_its_weights_nor_exported_over_its_model(tmp_path):
    weights, text = tmp_path / "weights.txt", "rsID\teffect_allele\teffect_weight\nrs1\tA\t1\n"
    weights.write_text(text)
    with pytest.raises(gp.InputError, match="is an input"):
        gp.read_score(weights).save(weights, overwrite=True)
    saved = gp.read_score(weights).save(tmp_path / "a.model").path
    with pytest.raises(gp.InputError, match="is an input"):
        gp.load(saved).write_score(saved, overwrite=True)
    assert weights.read_text() == text and len(gp.load(saved).variants) == 1


def test_a_model_never_replaces_its_training_files(cohort, tmp_path):
    bed = cohort.write_bed(tmp_path / "study")
    model = gp.ClumpThreshold().fit(gp.read(bed))
    for write in model.save, model.write_score:
        with pytest.raises(gp.InputError, match="is an input"):
            write(bed, overwrite=True)
