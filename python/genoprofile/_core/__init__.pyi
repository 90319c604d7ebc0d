from . import (
    association as association,
    epistasis as epistasis,
    forest as forest,
    formats as formats,
    genotypes as genotypes,
    logistic as logistic,
    metrics as metrics,
    penalized as penalized,
    scoring as scoring,
    simulate as simulate,
    structure as structure,
)

VERSION: str

def simd_level() -> str: ...
