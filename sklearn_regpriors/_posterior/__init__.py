"""The posterior: exact for a Gaussian prior, by expectation propagation otherwise."""

from .inference import Inference, check_size, infer, log_evidence_offset, prior_density
from .posterior import Posterior, describe
from .summary import Summary

__all__ = [
    "Inference",
    "Posterior",
    "Summary",
    "check_size",
    "describe",
    "infer",
    "log_evidence_offset",
    "prior_density",
]
