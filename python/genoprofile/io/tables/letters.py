"""One cell of a table as two alleles: `AG`, `A/G`, `A G`."""

import re
from functools import lru_cache

from genoprofile.io.tables.cells import MISSING_WORDS

MOST_SPELLINGS = 64
NO_ALLELE = {"", "0", ".", "-", "N", "?", "NA", "-9"}
NO_CALL = {*(word.upper() for word in MISSING_WORDS), "00", "--", "-9", "-1", "NC", "NOCALL"}
NO_CALL |= {"NO CALL", "UNDETERMINED", "---"}
_ALPHABETS = [re.compile(letters) for letters in ("[ACGT]+", "[AB]", "[ID]")]


def _parts(word: str) -> list[str]:
    parts = re.split(r"\s*[/|:_]\s*|\s+", word)
    return parts if len(parts) > 1 else [word, word] if len(word) == 1 else list(word)


@lru_cache(1024)
def is_half(word: str) -> bool:
    """`A/0` or `./1`."""
    if word in NO_CALL:
        return False
    known = [part for part in _parts(word) if part not in NO_ALLELE]
    is_lettered = letter_alleles(word) == () and len(known) == 1 and known[0].isalpha()
    return is_lettered or bool(re.fullmatch(r"[01][/|]\.|\.[/|][01]", word))


@lru_cache(1024)
def letter_alleles(word: str) -> tuple[str, ...] | None:
    """Two alleles; none for a missing or half call; None for what is no genotype."""
    if word in NO_CALL:
        return ()
    parts = _parts(word)
    if len(parts) != 2:
        return None
    return () if NO_ALLELE.intersection(parts) else tuple(parts)


@lru_cache(1024)
def letter_pairs(words: tuple[str, ...]) -> list[tuple[str, ...]] | None:
    """Each word's alleles, if the words are the genotypes of one marker."""
    pairs = [pair for pair in map(letter_alleles, words) if pair is not None]
    alleles = {allele for pair in pairs for allele in pair}
    is_spelled = any(all(map(alphabet.fullmatch, alleles)) for alphabet in _ALPHABETS)
    if len(pairs) < len(words) or not alleles or not is_spelled:
        return None
    is_haploid = all(len(word) == 1 or word in NO_CALL for word in words)
    return None if is_haploid and (len(alleles) > 2 or not alleles <= set("ACGT")) else pairs


def is_genotype(word: str) -> bool:
    pair = letter_alleles(word)
    return pair is not None and any(all(map(a.fullmatch, pair)) for a in _ALPHABETS)
