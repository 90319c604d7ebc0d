# The public names. `__init__.py` reads this file, and imports each on first use.
from . import simulate as simulate
from .association.haplotypes import haplotypes as haplotypes
from .association.interactions import interactions as interactions, optimal_roc as optimal_roc
from .association.mixed.fit import fit_mixed_model as fit_mixed_model
from .association.mixed.model import MixedModel as MixedModel
from .association.single import associate as associate, inflation as inflation
from .data import Cohort as Cohort
from .errors import (
    GenoprofileError as GenoprofileError,
    GenoprofileWarning as GenoprofileWarning,
    InputError as InputError,
    ResourceError as ResourceError,
)
from .evaluation.comparison import Comparison as Comparison
from .evaluation.cross_validation import cross_validate as cross_validate
from .evaluation.external import evaluate as evaluate
from .evaluation.performance import Performance as Performance
from .io.read import read as read
from .matching.summary_statistics import read_summary_statistics as read_summary_statistics
from .methods.base import Method as Method
from .methods.epistasis.optimal_auc import OptimalAUC as OptimalAUC
from .methods.filtered import Filtered as Filtered
from .methods.forest.aucrf import AUCRF as AUCRF
from .methods.forest.random_forest import RandomForest as RandomForest
from .methods.penalized.elastic_net import PenalizedRegression as PenalizedRegression
from .methods.penalized.sparse import GeneRaVE as GeneRaVE, HyperLasso as HyperLasso
from .methods.polygenic.bayesian import BayesianRegression as BayesianRegression
from .methods.polygenic.clump_threshold import ClumpThreshold as ClumpThreshold
from .models.batch import score as score
from .models.catalog import read_score as read_score
from .models.model import Model as Model, load as load
from .quality.qc import qc as qc
from .structure.kinship import kinship as kinship
from .structure.ld import clump as clump, ld_prune as ld_prune
from .structure.pca import pca as pca
from .structure.projection import Projection as Projection
from .study.power import power as power
from .study.profile import profile as profile
from .study.results import Study as Study
from .study.stack import Stack as Stack

__version__: str
