"""Penalised losses: arrays in, one record out. Knows nothing of priors."""

from .constraints import Constraints
from .kinked.loss import PiecewiseLinearLoss
from .kinked.simplex import kinked_method
from .l1.dual import soft_threshold
from .newton.loop import Newton
from .newton.loss import Influence, Loss, SoftmaxHessian, Start, Terms
from .newton.problem import Observations, Point
from .newton.solver import SEPARATED, NewtonSolver
from .problem import Box, Penalty, Ray, Solution, Stopping
from .profile import Profile
from .ridge.covariance import Covariance, invert
from .ridge.reduction import dominant, prior_sd_of
from .ridge.spectrum import Spectrum
from .routing import as_dual, as_iterative
from .solver import Solver
