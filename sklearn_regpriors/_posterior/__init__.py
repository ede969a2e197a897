"""The posterior: exact for a Gaussian prior, by expectation propagation otherwise."""

from .inference import Inference, check_size, infer, log_evidence_offset, prior_density
from .posterior import Posterior, describe, leave_basis
from .summary import Summary, summarise

__all__ = [
    "Inference",
    "Posterior",
    "Summary",
    "check_size",
    "describe",
    "infer",
    "leave_basis",
    "log_evidence_offset",
    "prior_density",
    "summarise",
]
