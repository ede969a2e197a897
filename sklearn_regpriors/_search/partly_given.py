"""One learned variance beside given ones, at a factorisation for each candidate."""

import numpy as np
from scipy import optimize
from sklearn.utils import Bunch

from .._linalg import Array
from .._prior import swap_gaussian
from .gaussian import fit_at, peak_of_given_scales, record_of, spectrum_of
from .grid import Curve, lambda2_grid, walk
from .k_fold import KFoldError
from .leave_one_out import leave_one_out
from .task import Estimate, Task, search_record


def beside_given_scales(task: Task) -> Estimate:
    prior, design = task.prior, task.design
    grid = lambda2_grid(design, prior.along_lambda2())
    grid = grid._replace(main=grid.main[::2])
    if task.criterion == "evidence":
        tau2, sigma2, search = _scan_evidence(task, grid.main[::2])
    else:
        assert task.sigma2 is not None
        sigma2 = task.sigma2[0]
        ray = prior.along_lambda2(sigma2)

        def evaluate(ts: Array) -> Curve:
            one = np.ones(1)
            spectrum = spectrum_of(task, ray.at(ts[0]).l2).accurate_for(one)
            error, se = leave_one_out(spectrum, one)
            return Curve(ts[:1], error[0], se[0], 0 * one)

        if task.criterion == "loo":
            curve = walk(task, "ridge", grid, 1, evaluate)
        else:
            curve = KFoldError(task, 0, {}).along("ridge", ray, grid)
        search = record_of(task, curve, sigma2)
        tau2 = search.tau2[search.best_index]
    return fit_at(task, tau2, sigma2, search)


def _scan_evidence(task: Task, lambdas: Array) -> tuple[float, float, Bunch]:
    """Scan the learned variance, at the best sigma2 for each, and polish the best."""
    design, seen = task.design, {}

    def cost(log_tau2: float) -> float:
        peak = peak_of_given_scales(task, task.prior.filled(tau2=np.exp(log_tau2)))
        seen[log_tau2] = peak.sigma2[0], peak.log_evidence[0]
        return -peak.log_evidence[0]

    variance = max(design.yty[0] / design.n_rows, design.noise_floor[0])
    logs = np.log(variance / lambdas)
    costs = []
    with task.track("evidence", len(logs)) as step_done:
        for x in logs:
            costs.append(cost(x))
            if step_done():
                break
    best = int(np.argmin(costs))
    around = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
    optimize.minimize_scalar(cost, bounds=around, options={"xatol": 1e-7})
    tau2 = np.exp(sorted(seen))
    sigma2, score = np.array([seen[x] for x in sorted(seen)]).T
    lambda2, best = swap_gaussian(tau2, sigma2), score.argmax()
    search = search_record(
        "evidence", 0 * lambda2, lambda2, sigma2, score, None, int(best)
    )
    return tau2[best], sigma2[best], search
