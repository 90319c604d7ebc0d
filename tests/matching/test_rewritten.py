"""No rewriting of a cohort that keeps its meaning may change a score."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from scored import vcf

PEOPLE, SITES = 120, 48
COMPLEMENT = str.maketrans("ACGT", "TGCA")


@dataclass(frozen=True)
class Site:
    name: str
    pos: int
    alleles: tuple[str, ...]  # REF first
    haplotypes: np.ndarray  # people x 2 places in `alleles`

    @property
    def is_snp(self):
        return all(len(allele) == 1 for allele in self.alleles)


def drawn_sites(rng):
    sites = []
    for place in range(SITES):
        a, b, c, _ = rng.permutation(list("ACGT")).tolist()
        alleles = [(a, b), (a, b), (a, b), (a, b, c), (a, a + b), (a + b + c, a)][place % 6]
        haplotypes = rng.choice(len(alleles), (PEOPLE, 2), p=rng.dirichlet([9] * len(alleles)))
        sites.append(Site(f"rs{place + 1}", 1000 * (place + 1), alleles, haplotypes))
    return sites


def rewritten(sites, rng):
    """Swaps, padding, splitting and renaming, each for some sites; and perhaps the other strand."""
    is_flipped, result = rng.random() < 0.4, []
    for site in sites:
        if is_flipped and site.is_snp:
            site = replace(site, alleles=tuple(a.translate(COMPLEMENT) for a in site.alleles))
        if site.is_snp and len(site.alleles) == 2 and rng.random() < 0.5:
            site = replace(site, alleles=site.alleles[::-1], haplotypes=1 - site.haplotypes)
        if not site.is_snp and rng.random() < 0.7:
            # The base on the left differs from the last ones, so that the indel cannot shift.
            left = min(set("ACGT") - set("".join(site.alleles))) if rng.random() < 0.5 else ""
            alleles = tuple(f"{left}{allele}GA" for allele in site.alleles)
            site = replace(site, pos=site.pos - len(left), alleles=alleles)
        site = replace(site, name=rng.choice([site.name, ".", f"probe{site.pos}"]))
        if len(site.alleles) == 3 and rng.random() < 0.5:
            result += [
                replace(
                    site,
                    alleles=site.alleles[:: alt or 1][:2],
                    haplotypes=1 * (site.haplotypes == alt),
                )
                for alt in (2, 1)
            ]
        else:
            result.append(site)
    return result


def read(folder, sites, name):
    records = [
        f"1 {site.pos} {site.name} {site.alleles[0]} {','.join(site.alleles[1:])} "
        + " ".join(f"{a}/{b}" for a, b in site.haplotypes.tolist())
        for site in sites
    ]
    return gp.read(vcf(folder, *records, name=name))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    rng = np.random.default_rng(0)
    sites = drawn_sites(rng)
    rows, sums = [], np.zeros(PEOPLE)
    for site in sites:
        effect, weight = rng.integers(len(site.alleles)), rng.normal()
        other = site.alleles[0 if effect else 1]
        rows.append(
            (site.name, "1", site.pos, site.alleles[0], site.alleles[effect], other, weight)
        )
        sums += weight * (site.haplotypes == effect).sum(axis=1)
    names = ["rsID", "chr_name", "chr_position", "REF", "effect_allele", "other_allele", "beta"]
    cohort = read(tmp_path_factory.mktemp("original"), sites, "cohort.vcf")
    status = {"id": cohort.samples["sample_id"], "ill": sums > np.median(sums)}
    methods = gp.PenalizedRegression(), gp.RandomForest(trees=10), gp.OptimalAUC(max_order=2)
    models = [m.fit(cohort.with_outcome(status), inference=False, prepare=False) for m in methods]
    models.insert(0, gp.read_score(pl.DataFrame(rows, names, orient="row")))
    expected = np.concatenate([model.predict(cohort)["score"] for model in models])
    assert expected[:PEOPLE] == pytest.approx(sums)
    return sites, models, expected


@pytest.mark.parametrize("seed", range(8))
def test_scores_survive_any_rewriting(original, tmp_path, seed):
    sites, models, expected = original
    rng = np.random.default_rng(seed)
    cohort = read(tmp_path, rewritten(sites, rng), "cohort.vcf")
    cohort = cohort.take_variants(rng.permutation(cohort.shape[1]))
    if suffix := ["", ".bed", ".pgen", ".vcf.gz"][seed % 4]:
        cohort = gp.read(cohort.write(tmp_path / f"again{suffix}"))
    assert gp.score(models, cohort)["score"].to_numpy() == pytest.approx(expected)
