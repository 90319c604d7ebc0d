# The public names. `__init__.py` reads this file, and imports each on first use.
from . import simulate as simulate
from .analysis.association import associate as associate, inflation as inflation
from .analysis.haplotypes import haplotypes as haplotypes
from .analysis.interactions import interactions as interactions, optimal_roc as optimal_roc
from .analysis.kinship import kinship as kinship
from .analysis.ld import clump as clump, ld_prune as ld_prune
from .analysis.pca import pca as pca
from .analysis.projection import Projection as Projection
from .analysis.qc import qc as qc
from .cohort import Cohort as Cohort
from .errors import (
    GenoprofileError as GenoprofileError,
    GenoprofileWarning as GenoprofileWarning,
    InputError as InputError,
    ResourceError as ResourceError,
)
from .io import read as read
from .methods.aucrf import AUCRF as AUCRF
from .methods.base import Method as Method
from .methods.clump_threshold import ClumpThreshold as ClumpThreshold
from .methods.filtered import Filtered as Filtered
from .methods.forest import RandomForest as RandomForest
from .methods.optimal_auc import OptimalAUC as OptimalAUC
from .methods.penalized import PenalizedRegression as PenalizedRegression
from .methods.sparse import GeneRaVE as GeneRaVE, HyperLasso as HyperLasso
from .models.catalog import read_score as read_score
from .models.model import Model as Model, load as load
from .study.power import power as power
from .study.profile import profile as profile
from .study.results import Study as Study
from .study.stack import Stack as Stack
from .validation import (
    Performance as Performance,
    cross_validate as cross_validate,
    evaluate as evaluate,
)

__version__: str
