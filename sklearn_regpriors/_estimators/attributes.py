"""Turn fits into an estimator's fitted attributes."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._inference import Posterior
from .._inputs.per_feature import Layout
from .._linalg import Array, count
from .._model import Fit, Model
from .._priors import PENALTY_NAMES, Groups, scale_to_penalty


def fitted_attributes(
    fits: list[Fit], fits_intercept: bool, layout: Layout, per_feature: list[str]
) -> dict[str, Any]:
    """Return the attributes, with a leading axis of targets unless y was 1-D.

    The scales named in `per_feature` are shaped like `coef_`, as are all for a 2-D y.
    """
    single, k = layout.single, layout.n_outputs
    coef, intercept, _, df, sigma2, scales, n_iter, search, log_evidence = (
        fits[0] if single else _stack(fits)
    )
    by_target = float if single else np.asarray
    attributes = {
        "coef_": coef,
        "intercept_": intercept,
        "sigma2_": by_target(sigma2),
        "df_": by_target(df + fits_intercept * max(k - 1, 1)),
        "n_iter_": n_iter,
        "search_": search,
    }
    if not count(np.isnan(log_evidence)):
        attributes["log_evidence_"] = by_target(log_evidence)
    for name, scale in scales.items():
        if single and name not in per_feature:
            pair = float(scale), float(scale_to_penalty(name, scale, sigma2))
        else:
            scale = scale * np.ones(coef.shape)
            pair = scale, scale_to_penalty(name, scale.T, sigma2).T
        attributes[name + "_"], attributes[PENALTY_NAMES[name] + "_"] = pair
    if k:  # a classifier
        del attributes["sigma2_"]
        attributes["intercept_"] = np.ravel(intercept)
        for name, value in attributes.items():
            if name != "intercept_" and isinstance(value, np.ndarray):
                attributes[name] = value.reshape(k, -1)
    return attributes


def _stack(fits: list[Fit]) -> Any:
    coef, intercept, _, df, sigma2, scales, n_iter, search, evidence = zip(*fits)
    stacked = {
        name: np.array([each[name] for each in scales]).reshape(len(fits), -1)
        for name in scales[0]
    }
    arrays = map(np.array, (coef, intercept, (), df, sigma2))
    searches = list(search) if any(search) else None
    return *arrays, stacked, max(n_iter), searches, np.array(evidence)


def posterior_attributes(
    posterior: Posterior, prior_sds: list[Array], x_std: Array, mean_weight: float
) -> dict[str, Any]:
    """Return the posterior, and what its summary and its predictions need."""
    return {
        "posterior_": posterior,
        "_prior_sd": np.reshape(prior_sds, posterior.mean.shape),
        "_x_std": x_std[: posterior.mean.shape[-1]],
        "_mean_weight": mean_weight,
    }


def describe_groups(
    groups: Groups, model: Model, fit: Fit, n_outputs: int = 1
) -> Bunch:
    prior, tau2 = model.prior, fit.scales["tau2"] * np.ones(len(fit.coef))
    labels, codes = groups
    spectrum = model.spectrum(prior.filled(tau2=tau2).penalty(sigma2=1).l2)
    flat = np.isinf(spectrum.prior_sd)
    df = spectrum.accurate_for(np.array([fit.sigma2])).column_df(fit.sigma2)
    df += flat * spectrum.n_flat / max(count(flat), 1)
    # A group's variance is that of its learned members, or else the mean of all.
    learned = np.full(len(codes), np.isnan(prior.scales["tau2"]))
    counted = learned | (np.bincount(codes, learned) == 0)[codes]
    tau2 = np.bincount(codes[counted], tau2[counted]) / np.bincount(codes[counted])
    return Bunch(
        labels=labels,
        tau2=tau2,
        df=np.bincount(codes, df),
        size=np.bincount(codes) // n_outputs,
    )
