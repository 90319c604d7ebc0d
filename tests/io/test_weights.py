"""Every program's layout of one set of results must read as the same numbers."""

import gzip

import numpy as np
import pytest
from scipy.stats import norm

import genoprofile as gp
from filesets import named_cohort
from genoprofile.matching.summary_statistics import SummaryStatistics

COHORT = named_cohort(30, 6, missing=0)
BETA, SE = np.array([0.5, -0.25, 0.1, -0.3, 0.2, 0.05]), np.linspace(0.08, 0.13, 6)
P = 2 * norm.sf(abs(BETA / SE))
RESULTS = COHORT.variants.rename(
    {"variant_id": "id", "effect_allele": "ea", "other_allele": "oa"}
).with_columns(
    b=BETA, se=SE, p=P, z=BETA / SE, ratio=np.exp(BETA), back=np.exp(-BETA), log_p=-np.log10(P),
    low=BETA - 1.959964 * SE, high=BETA + 1.959964 * SE, root=1 / SE,
    low_ratio=np.exp(BETA - 1.959964 * SE), high_ratio=np.exp(BETA + 1.959964 * SE),
)  # fmt: skip
# The header, and a row in which {names} are columns of RESULTS.
LAYOUTS = {
    "GWAS-SSF": (
        "chromosome base_pair_location effect_allele other_allele beta standard_error "
        "effect_allele_frequency p_value rsid n",
        "{chrom} {pos} {ea} {oa} {b} {se} 0.3 {p} #NA 900",
    ),
    "PLINK 1.9": (
        "CHR SNP BP A1 TEST NMISS OR STAT P", "{chrom} {id} {pos} {ea} ADD 900 {ratio} {z} {p}",
    ),
    "PLINK 2": (
        "#CHROM POS ID REF ALT A1 A1_FREQ TEST OBS_CT OR LOG(OR)_SE P",
        "{chrom} {pos} {id} {oa} {ea} {oa} 0.7 ADD 900 {back} {se} {p}",
    ),
    "REGENIE": (
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ INFO N TEST BETA SE LOG10P EXTRA",
        "{chrom} {pos} {id} {oa} {ea} 0.3 1 900 ADD {b} {se} {log_p} NA",
    ),
    "REGENIE --htp, binary": (
        "Name Chr Pos Ref Alt Model Effect LCI_Effect UCI_Effect Pval AAF Num_Cases "
        "Num_Controls Info",
        "{id} {chrom} {pos} {oa} {ea} ADD-WGR-FIRTH {ratio} {low_ratio} {high_ratio} {p} "
        "0.3 300 600 MAC=5;INFO=1",
    ),
    "REGENIE --htp, quantitative": (
        "Name Chr Pos Ref Alt Model Effect LCI_Effect UCI_Effect Pval AAF Num_Cases Num_Controls",
        "{id} {chrom} {pos} {oa} {ea} ADD-WGR-LR {b} {low} {high} {p} 0.3 900 NA",
    ),
    "SAIGE": (
        "CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE p.value N_case N_ctrl",
        "{chrom} {pos} {id} {oa} {ea} 0.3 {b} {se} {p} 300 600",
    ),
    "SAIGE, cut down": (
        "CHR POS Allele1 Allele2 BETA SE p.value", "{chrom} {pos} {oa} {ea} {b} {se} {p}",
    ),
    "SAIGE, with the effect allele named": (
        "MarkerID Allele1 Allele2 AF_Allele2 BETA SE p.value effect_allele other_allele",
        "{id} {oa} {ea} 0.3 {b} {se} {p} {ea} {oa}",
    ),
    "SAIGE, with Allele1 named": (
        "MarkerID Allele1 Allele2 AF_Allele2 BETA SE p.value effect_allele",
        "{id} {ea} {oa} 0.7 {b} {se} {p} {ea}",
    ),
    "SAIGE, with Allele2 named": (
        "MarkerID Allele1 Allele2 AF_Allele2 BETA SE p.value effect_allele",
        "{id} {oa} {ea} 0.3 {b} {se} {p} {ea}",
    ),
    "BOLT-LMM": (
        "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ BETA SE P_BOLT_LMM_INF",
        "{id} {chrom} {pos} 0.25 {ea} {oa} 0.3 {b} {se} {p}",
    ),
    "GEMMA": (
        "chr rs ps n_miss allele1 allele0 af beta se p_wald",
        "-9 {id} -9 0 {ea} {oa} 0.3 {b} {se} {p}",
    ),
    "RVTESTS": (
        "CHROM POS REF ALT N_INFORMATIVE AF U_STAT SQRT_V_STAT ALT_EFFSIZE PVALUE",
        "{chrom} {pos} {oa} {ea} 900:300:600 0.3:0.2:0.35 1 {root} {b} {p}",
    ),
    "RVTESTS, Wald": (
        "CHROM POS REF ALT N_INFORMATIVE Test Beta SE Pvalue",
        "{chrom} {pos} {oa} {ea} 900 {chrom}:{pos} {b} {se} {p}\n"
        "{chrom} {pos} {oa} {ea} 900 age 2 1 0.04",
    ),
    "METAL": (
        "MarkerName Allele1 Allele2 Freq1 Effect StdErr P-value Direction",
        "chr{chrom}:{pos} {ea} {oa} 0.3 {b} {se} {p} +-?",
    ),
    "LDpred2": ("chr pos a0 a1 beta beta_se n_eff", "{chrom} {pos} {oa} {ea} {b} {se} 800"),
}  # fmt: skip


def written(folder, header, row, separator="\t"):
    rows = [row.format(**values) for values in RESULTS.reverse().iter_rows(named=True)]
    path = folder / "results.txt.gz"
    path.write_bytes(gzip.compress("\n".join([header, *rows]).replace(" ", separator).encode()))
    return path


@pytest.mark.parametrize("separator", ["\t", "  "])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_effects_of_the_cohorts_alleles(tmp_path, layout, separator):
    header, row = LAYOUTS[layout]
    found = SummaryStatistics.read(written(tmp_path, header, row, separator)).over(COHORT, 1)
    assert found.beta == pytest.approx(BETA)
    assert found.z == pytest.approx(BETA / SE)
    assert found.neg_log10_p == pytest.approx(-np.log10(P))
    expected = [
        (found.n, 900, "900" in row or "300 600" in row),
        (found.n_effective, 800, "800" in row or "300 600" in row),
        (found.frequency, 0.3, "0.3" in row or "0.7" in row),
    ]
    for values, value, is_given in expected:
        assert values == pytest.approx([value if is_given else np.nan] * 6, nan_ok=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_serves_as_weights_too(tmp_path, layout):
    model = gp.read_score(written(tmp_path, *LAYOUTS[layout]))
    scores = model.predict(COHORT)["score"].to_numpy()
    assert np.ptp(scores - COHORT.to_numpy() @ BETA) < 1e-12
    assert any(note.startswith("Effects are") for note in model.notes)


def test_z_alone_serves_where_no_effect_is_needed(tmp_path):
    path = written(tmp_path, "MarkerName Allele1 Allele2 Weight Zscore", "{id} {oa} {ea} 900 {z}")
    found = SummaryStatistics.read(path, need_beta=False).over(COHORT, 1)
    assert found.z == pytest.approx(-BETA / SE)
    assert np.isnan(found.beta).all() and (found.n == 900).all()
    with pytest.raises(gp.InputError, match="no effects"):
        SummaryStatistics.read(path)


def test_alleles_whose_roles_are_unclear_must_be_named(tmp_path):
    path = written(tmp_path, "SNP Allele1 Allele2 b_hat P", "{id} {oa} {ea} {b} {p}")
    with pytest.raises(gp.InputError, match="does not show whose the effect is"):
        SummaryStatistics.read(path, columns={"beta": "b_hat"})
    named = SummaryStatistics.read(path, columns={"beta": "b_hat", "effect_allele": "Allele2"})
    assert named.table["other_allele"].reverse().equals(RESULTS["oa"])
    assert named.over(COHORT, 1).beta == pytest.approx(BETA)
    assert "column 'b_hat', for the allele in 'Allele2'" in named.notes[0]


def test_a_row_that_gwas_ssf_leaves_empty_is_counted(tmp_path):
    path = written(tmp_path, *LAYOUTS["GWAS-SSF"])
    text = gzip.decompress(path.read_bytes()) + b"\n1\t7000\tA\tG\t#NA\t#NA\t#NA\t#NA\trs7\t900\n"
    path.write_bytes(gzip.compress(text))
    assert "lack of an effect or a p-value: 1 row" in SummaryStatistics.read(path).notes[-1]
    assert gp.clump(COHORT, path, r2=0.99)["p_value"].to_list() == pytest.approx(sorted(P))


def test_grouped_digits_and_a_line_of_spaces_change_nothing(tmp_path):
    text = "SNP\tCHR\tBP\tA1\tBETA\tP\tN\nrs1\t1\t1,000,100\tA\t0.5\t0.1\t12,000\n"
    (tmp_path / "a.tsv").write_text(text)
    assert gp.read_summary_statistics(tmp_path / "a.tsv")["pos", "n"].rows() == [
        (1_000_100, 12_000)
    ]
    (tmp_path / "a.tsv").write_text("rsID\tA1\teffect_weight\nrs1\tA\t2\n  \nrs2\tA\t1\n")
    assert gp.read_score(tmp_path / "a.tsv").variants["weight"].to_list() == [2, 1]


def test_a_truncated_row_is_refused(tmp_path):
    path = written(tmp_path, *LAYOUTS["METAL"])
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-30]))
    with pytest.raises(gp.InputError, match=r"line 7.*ragged or truncated"):
        SummaryStatistics.read(path)
