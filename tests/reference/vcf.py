"""The genotypes of a VCF, read one cell at a time."""

import re

import numpy as np


def _from_genotype(text, alternate, alleles):
    numbers = re.split("[/|]", re.sub("^[/|]", "", text))
    if not all(number == "." or 0 <= int(number) < alleles for number in numbers):
        raise ValueError(text)
    if "." in numbers or len(numbers) > 2:
        return -1
    return [int(number) for number in numbers].count(alternate) * (3 - len(numbers))


def _from_numbers(key, text, alternate, alleles, threshold):
    values = [np.nan if word == "." else float(word) for word in text.split(",")]
    if np.isnan(values).all():
        return -1
    if key == "DS":
        distances = [abs(values[alternate - 1] - count) for count in range(3)]
    else:
        haploid = [(one, one) for one in range(alleles)]
        diploid = [(one, two) for two in range(alleles) for one in range(two + 1)]
        pairs = {len(haploid): haploid, len(diploid): diploid}.get(len(values), [])
        distances = [
            1 - sum(p for pair, p in zip(pairs, values, strict=False) if pair.count(alternate) == n)
            for n in range(3)
        ]
    near = [count for count in range(3) if distances[count] <= threshold + 1e-4]
    return near[0] if len(near) == 1 else -1


def parse(text, threshold=0.1):
    """Samples; each variant's position, alternate and reference; and samples x variants."""
    lines = [line.removesuffix("\r") for line in text.removeprefix("\ufeff").split("\n")]
    header = next(place for place, line in enumerate(lines) if line.startswith("#CHROM"))
    samples, variants, counts = lines[header].split("\t")[9:], [], []
    for line in filter(str.strip, lines[header + 1 :]):
        _, position, _, reference, alternates, _, _, _, keys, *cells = line.split("\t")
        keys, alternates = keys.split(":"), alternates.split(",")
        key = next((key for key in ("GT", "GP", "DS") if key in keys), None)
        if key is None:
            continue
        assert len(cells) == len(samples)
        texts = [(cell.split(":") + ["."] * len(keys))[keys.index(key)] for cell in cells]
        alleles = 1 + len(alternates)
        for number, alternate in enumerate(alternates, start=1):
            variants.append((int(position), alternate, reference))
            counts.append(
                [
                    _from_genotype(text, number, alleles)
                    if key == "GT"
                    else _from_numbers(key, text, number, alleles, threshold)
                    for text in texts
                ]
            )
    counts = np.array(counts).T
    counts[(counts > 0) & [alternate == "." for _, alternate, _ in variants]] = -1
    return [name.strip() for name in samples], variants, counts
