"""A posterior's pickled state: plain containers and arrays, under a format number."""

from dataclasses import fields
from typing import Any

from .._sampler import Draws, Rotation
from .._solvers import Covariance
from .base import TargetPosterior
from .debiasing import Debiasing
from .gaussian import GaussianPosterior
from .joint import JointPosterior
from .sampled import SampledPosterior
from .tilted import Tilted

FORMAT = 2
type Stored = TargetPosterior | JointPosterior
_KINDS: dict[str, Any] = {
    "gaussian": GaussianPosterior,
    "sampled": SampledPosterior,
    "joint": JointPosterior,
}
_NESTED = ("plain", "joint")
_RECORDS: dict[str, Any] = {
    "covariance": Covariance,
    "tilted": Tilted,
    "rotation": Rotation,
    "draws": Draws,
    "debiasing": Debiasing,
}


def pack(target: Stored) -> dict[str, Any]:
    stored = {"kind": next(k for k, kind in _KINDS.items() if type(target) is kind)}
    values = {field.name: getattr(target, field.name) for field in fields(target)}
    values |= {name: pack(values[name]) for name in _NESTED if values.get(name)}
    return stored | {
        k: v and tuple(v) if k in _RECORDS else v for k, v in values.items()
    }


def unpack(stored: dict[str, Any], version: int) -> Stored:
    if version > FORMAT:
        raise ValueError(
            "This posterior was stored by a later sklearn_regpriors. Upgrade."
        )
    values = dict(stored)
    if version == 1:
        values["covariance"] = [values.pop(name) for name in ("root", "spare", "span")]
        values["kind"] = "gaussian"
    values |= {
        name: unpack(values[name], version) for name in _NESTED if values.get(name)
    }
    kind = _KINDS[values.pop("kind")]
    return kind(
        **{
            k: _RECORDS[k](*v) if k in _RECORDS and v is not None else v
            for k, v in values.items()
        }
    )
