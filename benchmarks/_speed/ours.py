"""Our side of each job, always at the default tolerance."""

from functools import partial

import numpy as np

from benchmarks._speed.jobs import N_FOLDS, grid_search
from sklearn_regpriors import MAPLasso, MAPRidge, SoftThresholdElasticNet, map_path
from sklearn_regpriors._estimators import noise_memo


def call_of(job, X, y, alphas):
    """Return what does the job. With an objective, it gives coefficients by alpha."""
    scales = 1 / (len(y) * alphas)
    if job.task == "path":
        return lambda: map_path(MAPLasso(sigma2=1.0), X, y, scales=scales).coefs
    if job.name == "auto-grid":  # about the same penalties, once sigma2 is learned
        scales = scales * MAPLasso(standardize=True).fit(X, y).sigma2_
    return partial(_fit, job, X, y, scales)


def _fit(job, X, y, scales):
    noise_memo.forget()  # or a repeat would find the last call's noise variances
    model = _model(job, X, scales).fit(X, y)
    return np.atleast_2d(model.coef_) if job.has_objective else None


def _model(job, X, scales):
    match job.task:
        case "fit" if job.l1_ratio == 1:
            return MAPLasso(b=scales[0], sigma2=1.0)
        case "fit":
            b, tau2 = scales[0] / job.l1_ratio, scales[0] / (1 - job.l1_ratio)
            return SoftThresholdElasticNet(b=b, tau2=tau2, sigma2=1.0)
        case "ridge":
            return MAPRidge(tau2=scales[0], sigma2=1.0)
        case "grid":  # the scales that give Lasso's fits on the training folds
            values = scales * N_FOLDS / (N_FOLDS - 1)
            model = MAPLasso(sigma2="auto" if job.name == "auto-grid" else 1.0)
            return grid_search(X, model, "b", values)
        case "lasso-search":
            return MAPLasso()
        case "enet-search":
            return SoftThresholdElasticNet()
        case "ridge-search":
            return MAPRidge()
