"""The posterior: exact for a Gaussian prior, by expectation propagation otherwise."""

from .averaged import averaged_over_scale
from .base import TargetPosterior
from .debiasing import Debiasing
from .gaussian import GaussianPosterior, gaussian_posterior
from .joint import JointPosterior
from .posterior import Posterior
from .propagation import NOT_CONVERGED, log_evidence_offset, prior_density, propagate
from .quadrature import Sites, count_nodes, laplace_sites, propagated
from .row_sites import Mixture, PseudoData, as_data, marginals_of, pseudo_data
from .sampled import SampledPosterior, sampled_posteriors
from .sandwich import Sandwich
from .summary import Summary
from .tabulation import Estimates, summarise
from .truncation import resampled, truncated
