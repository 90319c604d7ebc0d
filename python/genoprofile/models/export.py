"""Writes a linear model's genetic part in the PGS Catalog's format, in a way that PLINK 2 reads."""

import gzip
import re
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data.ploidy import HAPLOID
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.weights_layouts import DOSAGE_WEIGHTS
from genoprofile.models.contents import ModelContents
from genoprofile.models.linear import LinearScorer
from genoprofile.runtime.files import PathLike, check_target, replacing
from genoprofile.runtime.forks import refuse_fork


def write_score(
    model: ModelContents, path: PathLike, *, overwrite: bool = False, build: str | None = None
) -> None:
    inputs = [*model.inputs, *filter(None, [model.file])]
    check_target(Path(path), overwrite=overwrite, inputs=inputs)
    text = scoring_file(model, Path(path).name.partition(".")[0], build)
    with replacing(path, overwrite=overwrite) as partial:
        partial.write_bytes(gzip.compress(text, 6, mtime=0) if Path(path).suffix == ".gz" else text)


def scoring_file(model: ModelContents, name: str, build: str | None) -> bytes:
    """Warns of whatever PLINK 2 cannot score as the model does."""
    refuse_fork()
    if not isinstance(model.scorer, LinearScorer) or model.variants.is_empty():
        raise InputError(
            f"This {model.method} model is not a sum of weights over variants, so no scoring file "
            "can hold it. Use model.save."
        )
    # The suffix that tells repeated IDs apart is in no genotype file.
    variants = model.variants.with_columns(pl.col("variant_id").str.replace(r"~.*", ""))
    _check(variants)
    amounts = model.scorer.contributions[:, :3].copy()
    if not model.is_haploid_once:  # it was fitted to haploid calls as two copies
        is_haploid = variants["chrom"].is_in(HAPLOID).fill_null(False).to_numpy()
        none, one = amounts[is_haploid, :1], amounts[is_haploid, 2:]
        amounts[is_haploid] = none + (one - none) * np.arange(3)
    steps = np.diff(amounts, axis=1)
    weights = {"effect_weight": steps.mean(axis=1)}
    if not np.allclose(steps[:, 0], steps[:, 1], rtol=1e-9, atol=1e-14):
        weights = dict(zip(DOSAGE_WEIGHTS, amounts.T, strict=True))
        warn(
            "The model has dominance terms, so it is written with a weight for each genotype. "
            "genoprofile and the PGS Catalog's format take those, but PLINK 2 cannot apply them."
        )
    is_shared = variants["variant_id"] != model.variants["variant_id"]
    if len(shared := variants["variant_id"].filter(is_shared).unique().sort()):
        warn(
            f"IDs such as {examples(shared, 3)} named several "
            "variants. PLINK 2 scores them alike from a VCF or .pgen that keeps each "
            "site in one record, but stops at a repeated ID in a .bed."
        )
    # PLINK takes the first three columns by default, and an empty cell would shift those after it.
    table = variants.select(
        rsID="variant_id",
        effect_allele="effect_allele",
        **weights,
        other_allele="other_allele",
        chr_name="chrom",
        chr_position="pos",
        allelefrequency_effect="frequency",
    )
    rows = pl.DataFrame([column for column in table if column.count()]).write_csv(separator="\t")
    return "\n".join([*_header(model, name, build), rows]).encode()


def _check(variants: pl.DataFrame) -> None:
    if "usable" in variants and not variants["usable"].all():
        raise InputError("This score has rows that cannot be scored. Share its own file instead.")
    if len(unnamed := variants.filter(pl.col("effect_allele").is_null())["variant_id"]):
        raise InputError(
            f"A scoring file must name each effect allele, and the training cohort named none for "
            f"{examples(unnamed)}. Use model.save."
        )
    for column in variants[["variant_id", "chrom", "effect_allele", "other_allele"]]:
        if len(odd := column.filter(column.str.contains(r'[\s"]|^[=+\-@#].'))):
            raise InputError(
                f"A scoring file cannot hold a {column.name} that has spaces or quotes, or begins "
                f"like a formula or a comment: {examples(odd)}."
            )


def _header(model: ModelContents, name: str, build: str | None) -> list[str]:
    given = model.details.get("metadata", {})
    about = {
        "format_version": "2.0",
        "pgs_id": given.get("pgs_id") or name or "score",
        "pgs_name": given.get("pgs_name") or model.method,
        "trait_reported": model.outcome_name or given.get("trait_reported") or "NR",
        "genome_build": build or given.get("HmPOS_build") or given.get("genome_build") or "NR",
        "variants_number": len(model.variants),
        "weight_type": "beta",
    }
    # A separator would give a spreadsheet a cell of its own, and the Catalog's tools split at "=".
    lines = (f"#{key}={re.sub(r'[\s=,;"]+', ' ', str(value))}" for key, value in about.items())
    return [f"###PGS CATALOG SCORING FILE - written by genoprofile {_core.VERSION}", *lines]
