"""The genotypes of a VCF, read one cell at a time."""

import re

import numpy as np

UNNAMED = ("<NON_REF>", "<*>", "<X>")


def _numbers(text):
    return [np.nan if word == "." else float(word) for word in text.split(",")]


def _alleles(cell):
    return re.split("[/|]", re.sub("^[/|]", "", cell.get("GT", ".")))


def _call(cell, alternate, alleles):
    numbers = _alleles(cell)
    if not all(number == "." or 0 <= int(number) < alleles for number in numbers):
        raise ValueError(cell)
    if "." in numbers or len(numbers) > 2:
        return np.nan
    return [int(number) for number in numbers].count(alternate) * (3 - len(numbers))


def _first(cell, key):
    try:
        return _numbers(cell.get(key, "."))[0]
    except ValueError:
        return np.nan


def _is_unread(cell):
    is_empty = 0 in (_first(cell, "DP"), _first(cell, "MIN_DP")) and not _first(cell, "GQ") > 0
    return is_empty and "|" not in cell["GT"]


def _ploidy(cell, alleles):
    if cell.get("GT", ".") != ".":
        return len(_alleles(cell))
    lengths = [sum(word != "." for word in cell.get(key, ".").split(",")) for key in ("HDS", "GP")]
    return 1 if lengths[0] == 1 or lengths[1] == alleles else 2


def _from_probabilities(values, alternate, alleles):
    values = np.array(values)
    values = 10 ** (-values / 10) if (values > 1.01).any() else values
    haploid = [(one, one) for one in range(alleles)]
    diploid = [(one, two) for two in range(alleles) for one in range(two + 1)]
    pairs = {len(haploid): haploid, len(diploid): diploid}.get(len(values))
    if pairs is None or not values.sum():
        return np.nan
    return values @ [pair.count(alternate) for pair in pairs] / values.sum()


def _dosage(key, cell, alternate, alleles):
    values = _numbers(cell.get(key, "."))
    if np.isnan(values).all():
        return np.nan
    if key == "GP":
        return _from_probabilities(values, alternate, alleles)
    if key == "DS" and len(values) < alleles - 1:
        return np.nan
    if key == "DS":
        return values[alternate - 1] if _ploidy(cell, alleles) <= 2 else np.nan
    is_haploid = np.isnan(values[1:]).all() and (len(values) == 1 or len(_alleles(cell)) != 2)
    return np.nan if len(values) > 2 else 2 * values[0] if is_haploid else sum(values)


def _row(key, cells, alternate, alleles):
    if key == "GT":
        return np.array([np.nan if _is_unread(c) else _call(c, alternate, alleles) for c in cells])
    row = np.array([_dosage(key, cell, alternate, alleles) for cell in cells], dtype=float)
    is_haploid = np.array([key == "DS" and _ploidy(cell, alleles) == 1 for cell in cells])
    if not (row[is_haploid] > 1.01).any():
        row[is_haploid] *= 2
    for place in np.flatnonzero(np.isnan(row)):
        row[place] = _call(cells[place], alternate, alleles)
    return row.clip(0, 2)


def parse(text):
    """Samples; each variant's position, alternate and reference; and samples x dosages."""
    lines = [line.removesuffix("\r") for line in text.removeprefix("\ufeff").split("\n")]
    header = next(place for place, line in enumerate(lines) if line.startswith("#CHROM"))
    samples, variants, rows = lines[header].split("\t")[9:], [], []
    for line in filter(str.strip, lines[header + 1 :]):
        _, position, _, reference, alternates, _, _, _, keys, *texts = line.split("\t")
        keys, alternates = keys.split(":"), alternates.split(",")
        named = {
            n: allele for n, allele in enumerate(alternates, 1) if allele not in (*UNNAMED, ".")
        }
        order = ["DS", "HDS", "GP", "GT"] if named else ["GT", "GP", "DS", "HDS"]
        usable = (key for key in order if key in keys and (key != "HDS" or len(alternates) == 1))
        if (key := next(usable, None)) is None:
            continue
        assert len(texts) == len(samples)
        cells = [dict(reversed([*zip(keys, text.split(":"), strict=False)])) for text in texts]
        cells, alleles = [{"GT": "."} | cell for cell in cells], 1 + len(alternates)
        for number, alternate in (named or {1: "."}).items():
            variants.append((int(position), alternate, reference))
            rows.append(_row(key, cells, number, alleles).astype(float))
            for other in set(range(1, alleles)) - set(named) if key == "GT" or not named else ():
                rows[-1][_row(key, cells, other, alleles) > 0] = np.nan
    return [name.strip() for name in samples], variants, np.array(rows).T
