"""The layouts in which programs write weights and summary statistics."""

import gzip
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import find_column, name_key, named_column
from genoprofile.io.tables.reader import (
    WORKBOOKS,
    existing,
    parse_table,
    read_lines,
    read_table,
)

# For each meaning, the names that programs give its column; the first that is filled is taken.
NAMES = {
    meaning: names.split()
    for meaning, names in {
        "variant_id": "rsid rsids snp variant_id id snp_id marker_name marker_id marker variant "
        "name rs rs_number",
        "chrom": "chrom chr chromosome chr_name",
        "pos": "pos bp position base_pair_location genpos chr_position ps",
        "effect_allele": "effect_allele ea tested_allele risk_allele a1 allele1 alt",
        "other_allele": "other_allele non_effect_allele nea oa omitted ax a2 a0 allele0 allele2 "
        "reference_allele",
        "ref": "ref",
        "alt": "alt",
        "frequency": "allelefrequency_effect effect_allele_frequency eaf a1_freq freq1 af_allele2 "
        "aaf af frequency",
        "beta": "effect_weight beta log_or log(or) ln_or log_odds effect effect_size alt_effsize b "
        "weight",
        "odds_ratio": "odds_ratio or hazard_ratio hr",
        "se": "se standard_error stderr sebeta beta_se log(or)_se",
        "z": "z z_score z_stat",
        "neg_log10_p": "neg_log10_p neg_log_10_p_value log10p mlogp",
        "p_value": "p_value p pval p_bolt_lmm p_bolt_lmm_inf p_wald p_lrt p_score",
        "n": "n obs_ct nmiss n_obs n_informative n_total total_sample_size sample_size samples",
        "n_effective": "n_effective n_eff",
        "n_cases": "n_cases n_case num_cases n_cas cases",
        "n_controls": "n_controls n_control n_ctrl num_controls n_con controls",
        "info": "info imputation_info mach_r2 info_score",
        "trait": "accession trait outcome",
    }.items()
}
DOSAGE_WEIGHTS = [f"dosage_{copies}_weight" for copies in range(3)]
_MEANINGS = {name_key(name): meaning for meaning, names in NAMES.items() for name in names}
_TEXT = ("variant_id", "chrom", "effect_allele", "other_allele", "ref", "alt", "p_value", "trait")
# Both have Allele1 and Allele2. SAIGE's effect is of the second, and METAL's of the first.
_SAIGE = ["af_allele2", "ac_allele2", "tstat", "p.value.na", "is.spa", "markerid"]
_METAL = ["markername", "stderr", "freq1", "direction", "zscore", "effect"]
_NUMBER = r"[+\-]?\d*[.,]?\d+(?:[eE][+\-]?\d+)?"
_UNHEADED = {
    # PRS-CS, and the file that PLINK's --score takes by default.
    "chrom rsid pos effect_allele other_allele effect_weight": rf"\w+ \S+ \d+ \w+ \w+ {_NUMBER}",
    "rsid effect_allele effect_weight": rf"\S+ [A-Za-z]+ {_NUMBER}",
}
HEAD_LINES, HEAD_BYTES = 200, 1 << 16


def chosen_columns(
    table: pl.DataFrame, origin: str, given: Mapping[str, str] | None
) -> dict[str, list[str]]:
    """The names to try for each meaning, once the user's choices and the layout are heeded."""
    if not isinstance(given, Mapping | None):
        raise InputError('columns maps meanings to names, as in {"beta": "my_effect"}.')
    given = given or {}
    if odd := [meaning for meaning in given if meaning not in NAMES]:
        raise InputError(f"columns has {examples(odd)}; the meanings are {', '.join(NAMES)}.")
    own = {meaning: named_column(table, name, origin) for meaning, name in given.items()}
    names = dict(NAMES)
    if find_column(table, ["zscore"]) and find_column(table, ["markername"]):
        names["beta"], names["n"] = names["beta"][:-1], [*names["n"], "weight"]  # METAL's n
    if find_column(table, ["effect_weight"]):
        names["trait"] = ["accession"]  # in a scoring file, a trait only annotates its variant
    if find_column(table, ["lci_effect"]):
        names["info"] = []  # REGENIE's --htp keeps free text there
    first = find_column(table, names["effect_allele"]) or ""
    if "effect_allele" in own or (name_key(first) == "allele1" and _is_saige(table)):
        names["other_allele"] = [*names["other_allele"], "a1", "allele1"]
        own.setdefault("effect_allele", find_column(table, ["allele2"]) or "")
    if own.keys() & {"beta", "odds_ratio"}:
        names["beta"] = names["odds_ratio"] = []
    if "p_value" in own:
        names["neg_log10_p"] = []
    taken = set(map(name_key, own.values()))
    return {
        meaning: [own[meaning]] if meaning in own else [n for n in some if name_key(n) not in taken]
        for meaning, some in names.items()
    }


def _is_saige(table: pl.DataFrame) -> bool:
    is_marked = bool(find_column(table, _SAIGE)) or ("p.value" in table and "BETA" in table)
    return is_marked and bool(find_column(table, ["allele2"]))


def is_effect_allele_unclear(table: pl.DataFrame, column: str) -> bool:
    has_both = name_key(column) == "allele1" and find_column(table, ["allele2"])
    return bool(has_both) and not find_column(table, _METAL)


def is_annotation(column: str) -> bool:
    """Whether a column of this name is sure to hold no weights."""
    key = name_key(column)
    return key in _MEANINGS or bool(
        re.fullmatch(r"(hm|allelefrequency|unnamed|num|row).*|maf|cm|index", key)
    )


def read_file(path: Path) -> tuple[pl.DataFrame, pl.Series, dict[str, str]]:
    """The table, each row's line number, and the `#key=value` lines above it."""
    if path.suffix.lower() in (".parquet", *WORKBOOKS):
        table = read_table(path)
        return table, pl.int_range(2, len(table) + 2, eager=True), {}
    if plain := _plain_table(path, _first_lines(existing(path))):
        return plain
    lines = read_lines(path)
    head_lines = lines["line"].head(HEAD_LINES).to_list()
    at, about = _header_row(head_lines), _metadata(head_lines)
    is_comment = pl.col("line").str.contains('^"?#')
    if at is None:
        body = lines.filter(~is_comment)
        header = body.head(1).with_columns(line=pl.lit(_header_for(body["line"].head(1))))
    else:
        header, body = lines[at], lines[at + 1 :].filter(~is_comment)
    if body.is_empty():
        raise InputError(f"{path} has no variants.")
    if header["line"][0] is None:
        return parse_table(lines, path), body["number"], about
    lines = pl.concat([header, body])
    if not re.search(r'[\t,;|"]', header["line"][0]):
        # The header shows that spaces part the cells, which may hold lists such as MAC=5;INFO=1.
        lines = lines.with_columns(pl.col("line").str.strip_chars().str.replace_all(r"\s+", "\t"))
    return parse_table(lines, path, pad=_may_be_short(header["line"][0])), body["number"], about


def _first_lines(path: Path) -> list[str]:
    """Polars would read the whole file for them."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            start = file.read(HEAD_BYTES)
    except OSError, EOFError, zlib.error:
        return []  # the general reader says what is wrong
    return start.decode(errors="replace").replace("\r\n", "\n").split("\n")[:-1][:HEAD_LINES]


def _may_be_short(header: str) -> bool:
    """The PGS Catalog's rows often leave out their last, empty cells."""
    return bool(re.search(r"(?i)effect[_ .]?weight|dosage_0_weight", header))


def _metadata(head: list[str]) -> dict[str, str]:
    found = (re.match(r'"?#(\w+)=(.*?)[\s,;"]*$', line) for line in head)
    return {pair[1]: pair[2] for pair in found if pair}


def _header_row(head: list[str]) -> int | None:
    """The line that names the most known columns; titles above it may name a few."""
    best, most = None, 2
    for at, line in enumerate(head):
        if re.match(r'"?(##|#\w+=)', line):
            continue
        cells = re.split(r'[\t,;|"]', line[:2000]), line[:2000].replace('"', "").split()
        count = max(len({_MEANINGS.get(name_key(cell)) for cell in row} - {None}) for row in cells)
        if count >= most:
            best, most = at, count
        elif best is not None and not count and re.search(r"\d", line) and at > best + 5:
            break
    return best


def _header_for(first: pl.Series) -> str | None:
    """For a file that has none."""
    for line in first:
        separator = next((mark for mark in "\t;," if mark in line), " ")
        cells = line.replace('"', "").replace(separator, " ").split()
        for names, pattern in _UNHEADED.items():
            if re.fullmatch(pattern, " ".join(cells)):
                return names.replace(" ", separator)
    return None


def _plain_table(
    path: Path, head: list[str]
) -> tuple[pl.DataFrame, pl.Series, dict[str, str]] | None:
    """Parses a regular table in one step. None if it needs the general reader."""
    at = _header_row(head)
    if at is None or at + 1 == len(head) or any('"' in line for line in head[at:]):
        return None
    separator = "\t" if "\t" in head[at] else " "
    names, first = head[at].split(separator), head[at + 1].split(separator)
    is_regular = len(set(map(name_key, names))) == len(names) == len(first) > 1
    if not is_regular or not all(re.fullmatch(r"[\w#.()\-]+", name) for name in names):
        return None
    schema = {
        name: pl.Float64
        if re.fullmatch(_NUMBER, cell) and _MEANINGS.get(name_key(name)) not in _TEXT
        else pl.String
        for name, cell in zip(names, first, strict=True)
    }
    try:
        table = pl.read_csv(
            path.resolve(),
            separator=separator,
            skip_lines=at,
            schema=schema,
            quote_char=None,
            null_values=["NA", "#NA", ""],
            glob=False,
        )
    except pl.exceptions.PolarsError, OSError:
        return None
    # Blank lines, comments, quoted cells and rows cut short leave these signs.
    ends = names[:1] if _may_be_short(head[at]) else [names[0], names[-1]]
    marked = (
        column.str.contains(r"^[#\"'\s]").any() for column in table if column.dtype == pl.String
    )
    if any(table[name].has_nulls() for name in ends) or any(marked):
        return None
    return table, pl.int_range(at + 2, at + 2 + len(table), eager=True), _metadata(head[:at])
