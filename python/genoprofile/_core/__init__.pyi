from . import association as association
from . import epistasis as epistasis
from . import forest as forest
from . import formats as formats
from . import genotypes as genotypes
from . import logistic as logistic
from . import metrics as metrics
from . import penalized as penalized
from . import scoring as scoring
from . import simulate as simulate
from . import structure as structure

VERSION: str

def simd_level() -> str: ...
