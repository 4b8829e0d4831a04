"""Spectral initialization and nonconvex recovery."""

from . import models, preprocess
from ._base.alerts import AmbiguityWarning, ConvergenceWarning, SpecinitWarning
from .designs import GaussianDesign, standard_normal
from .metrics import distance, factor_distance, squared_cosine
from .sampling import sample
from .spectral import Accumulator, Estimate, data_matrix, estimate
from .simulation import simulate
from .designs import CodedDiffraction
from .recovery import phase_retrieval, quadratic_sensing
