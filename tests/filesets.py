"""Writes one small cohort in each format, with no help from the product's own writers."""

import struct
import zlib

import bgen
import numpy as np
import pgenlib
import polars as pl

import genoprofile as gp
from cohorts import random_counts

ALLELES = ["AG", "CT", "GA", "TC", "AC", "GT", "CA", "TG"]
FIXED = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
META = (
    '##fileformat=VCFv4.3\n##contig=<ID=1>\n##contig=<ID=X>\n'
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="">\n'
)  # fmt: skip


def named_variants(count):
    return pl.DataFrame(
        [(f"rs{v + 1}", "1", 1000 * (v + 1), *ALLELES[v % 8]) for v in range(count)],
        ["variant_id", "chrom", "pos", "effect_allele", "other_allele"],
        orient="row",
    )


def named_cohort(samples=30, variants=12, *, seed=0, missing=0.05, **extra):
    counts = random_counts(samples, variants, seed=seed, missing=missing, maf=(0.2, 0.7))
    ids = [f"p{person}" for person in range(samples)]
    return gp.Cohort.from_numpy(counts, samples=ids, variants=named_variants(variants), **extra)


def counts_of(cohort, like):
    """The cohort's counts of the alleles that `like` counts, found by ID."""
    rows = {row["variant_id"]: (at, row) for at, row in enumerate(cohort.variants.to_dicts())}
    counts, columns = cohort.to_numpy(), []
    for name, _, _, effect, other, *_ in like.variants.rows():
        at, row = rows[name]
        assert {row["effect_allele"], row["other_allele"]} <= {effect, other, None}
        is_swapped = row["effect_allele"] == other or row["other_allele"] == effect
        columns.append(np.array([2, 1, 0, -1])[counts[:, at]] if is_swapped else counts[:, at])
    return np.column_stack(columns)


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def vcf_text(samples, *records):
    """A record is "CHROM POS ID REF ALT FORMAT cell cell ..."."""
    rows = ["\t".join([*r.split()[:5], ".", ".", ".", *r.split()[5:]]) for r in records]
    return META + "\n".join(["\t".join([FIXED, *samples]), *rows]) + "\n"


def cohort_vcf(cohort, key="GT", cells=("0/0", "0|1", "1/1", "./.")):
    records = [
        " ".join([chrom, str(pos), name, other, effect, key, *np.array(cells)[calls]])
        for (name, chrom, pos, effect, other), calls in zip(
            cohort.variants.rows(), cohort.to_numpy().T, strict=True
        )
    ]
    return vcf_text(cohort.samples["sample_id"], *records)


def bgzf(content, size=60_000):
    def block(part):
        packed = zlib.compress(part, 1, wbits=-15)
        head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(packed) + 25)
        return head + packed + struct.pack("<II", zlib.crc32(part), len(part))

    return b"".join(block(content[at : at + size]) for at in range(0, len(content), size)) + block(
        b""
    )


def bcf(text, integer="b"):
    """An uncompressed BCF of a VCF whose records have one of GT, DS and GP."""

    def typed(kind, length):
        return bytes([length << 4 | kind] if length < 15 else [0xF0 | kind, 0x11, length])

    def values(key, cell):
        if key != "GT":
            floats = [
                b"\x01\0\x80\x7f" if w == "." else struct.pack("<f", float(w))
                for w in cell.split(",")
            ]
            return floats, b"\x02\0\x80\x7f"
        alleles = cell.replace("|", "/").split("/")
        codes = [(0 if a == "." else 2 * int(a) + 2) + ("|" in cell) for a in alleles]
        end = 1 - 2 ** (8 * struct.calcsize(integer) - 1)
        return [struct.pack(integer, code) for code in codes], struct.pack(integer, end)

    lines = text.splitlines()
    header = "".join(line + "\n" for line in lines if line[0] == "#").encode() + b"\0"
    parts = [b"BCF\2\2", struct.pack("<I", len(header)), header]
    for line in (line for line in lines if line[0] != "#"):
        chrom, pos, name, reference, alternates, _, _, _, key, *cells = line.split("\t")
        alleles = [reference, *(a for a in alternates.split(",") if a != ".")]
        sizes = len(alleles) << 16, 1 << 24 | len(cells)
        shared = struct.pack("<iiifII", "1X".index(chrom), int(pos) - 1, 1, 0, *sizes)
        shared += b"".join(typed(7, len(word)) + word.encode() for word in [name, *alleles]) + b"\0"
        calls = [values(key, cell) for cell in cells]
        width = max(len(call) for call, _ in calls)
        kind = " bhi".index(integer) if key == "GT" else 5
        own = bytes([0x11, ["GT", "DS", "GP"].index(key) + 1]) + typed(kind, width)
        own += b"".join(b"".join(call) + end * (width - len(call)) for call, end in calls)
        parts += [struct.pack("<II", len(shared), len(own)), shared, own]
    return b"".join(parts)


def write_pgen(path, cohort, dosages=None):
    samples, variants = cohort.shape
    counts = np.ascontiguousarray(cohort.to_numpy().T)
    has_dosages = dosages is not None
    with pgenlib.PgenWriter(
        bytes(path), samples, variants, False, dosage_present=has_dosages
    ) as out:
        if has_dosages:
            out.append_dosages_batch(np.ascontiguousarray(dosages.T, dtype=np.float32))
        else:
            out.append_biallelic_batch(np.where(counts < 0, np.int8(-9), counts))
    sites = [f"{c}\t{p}\t{n}\t{o}\t{e}\tA=b c\n" for n, c, p, e, o in cohort.variants.rows()]
    written(path.with_suffix(".pvar"), "##x\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n" + "".join(sites))
    written(path.with_suffix(".psam"), "\n".join(["#IID", *cohort.samples["sample_id"], ""]))
    return path


def write_bgen(path, cohort, probabilities=None, *, has_names=True, **options):
    if probabilities is None:
        probabilities = np.vstack([np.eye(3), [np.nan] * 3])[cohort.to_numpy().T]
    names = cohort.samples["sample_id"].to_list() if has_names else []
    with bgen.BgenWriter(str(path), cohort.shape[0], samples=names) as out:
        for (name, chrom, pos, effect, other), table in zip(
            cohort.variants.rows(), probabilities, strict=True
        ):
            out.add_variant(name, name, chrom, pos, [other, effect], np.array(table), **options)
    return path


def letter_table(cohort, between="", missing=None):
    columns = {"id": cohort.samples["sample_id"]}
    for (name, _, _, e, o), calls in zip(cohort.variants.rows(), cohort.to_numpy().T, strict=True):
        words = [o + between + o, e + between + o, e + between + e, missing]
        columns[name] = pl.Series([words[call] for call in calls], dtype=pl.String)
    return pl.DataFrame(columns)


def raw_text(cohort):
    names = [f"{name}_{effect}" for name, _, _, effect, _ in cohort.variants.rows()]
    rows = [
        " ".join([person, person, "0 0 1 2", *np.array(["0", "1", "2", "NA"])[calls]])
        for person, calls in zip(cohort.samples["sample_id"], cohort.to_numpy(), strict=True)
    ]
    return "\n".join([" ".join(["FID IID PAT MAT SEX PHENOTYPE", *names]), *rows, ""])


def write_plink(path, cohort, outcomes=None, families=None, padding=0):
    codes = np.array([3, 2, 0, 1])[cohort.to_numpy().T]
    codes = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)], constant_values=padding)
    rows = codes.reshape(len(codes), -1, 4) @ [1, 4, 16, 64]
    ids = cohort.samples["sample_id"].to_list()
    people = zip(families or ids, ids, outcomes or [-9] * len(ids), strict=True)
    written(path.with_suffix(".fam"), "".join(f"{f} {i} 0 0 0 {y}\n" for f, i, y in people))
    sites = [f"{c}\t{n}\t0\t{p}\t{e}\t{o}\n" for n, c, p, e, o in cohort.variants.rows()]
    written(path.with_suffix(".bim"), "".join(sites))
    return written(path, b"\x6c\x1b\x01" + rows.astype(np.uint8).tobytes())
