"""Our side of each job, always at the default tolerance."""

import numpy as np

from benchmarks._speed.jobs import N_FOLDS, grid_search
from sklearn_regpriors import MAPLasso, MAPRidge, SoftThresholdElasticNet, map_path


def solve(job, X, y, alphas):
    """Do the job, and return a row of coefficients per alpha if it has an objective."""
    scales = 1 / (len(y) * alphas)
    if job.task == "path":
        return map_path(MAPLasso(sigma2=1.0), X, y, scales=scales).coefs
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
            return grid_search(X, MAPLasso(sigma2=1.0), "b", values)
        case "lasso-search":
            return MAPLasso()
        case "enet-search":
            return SoftThresholdElasticNet()
        case "ridge-search":
            return MAPRidge()
