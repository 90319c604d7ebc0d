from . import (
    association as association,
    epistasis as epistasis,
    forest as forest,
    formats as formats,
    genotypes as genotypes,
    locks as locks,
    mixed as mixed,
    penalized as penalized,
    polygenic as polygenic,
    scoring as scoring,
    simulate as simulate,
    sketch as sketch,
    stats as stats,
    stores as stores,
    structure as structure,
)

VERSION: str

def simd_level() -> str: ...
