"""Small VCFs and weights, written from a few words."""

import warnings

import genoprofile as gp

HEADER = (
    '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n'
    '##INFO=<ID=END,Number=1,Type=Integer,Description="">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
)


def vcf(folder, *records, name="cohort.vcf"):
    """Each record is `CHROM POS ID REF ALT [END=n] call call ...`, with calls GT or GT:DP."""
    lines = []
    for record in records:
        cells = record.split()
        info = cells.pop(5) if cells[5].startswith("END") else "."
        fields = "GT:DP" if ":" in cells[5] else "GT"
        lines.append("\t".join([*cells[:5], ".", ".", info, fields, *cells[5:]]))
    people = "\t".join(f"S{person + 1}" for person in range(len(cells) - 5))
    (folder / name).write_text("\n".join([HEADER + people, *lines]) + "\n")
    return folder / name


def weights(folder, *lines, name="weights.txt"):
    (folder / name).write_text("\n".join(lines).replace(" ", "\t") + "\n")
    return folder / name


def quietly(model, cohort, **options):
    """For tests that check what was lost by the table and the match, not by the warnings."""
    with warnings.catch_warnings(action="ignore", category=gp.GenoprofileWarning):
        return model.prediction(cohort, **{"min_coverage": 0, **options})
