"""The peers' side of the jobs for classes, counts and amounts.

Each function takes the `kind` of y, and then the arguments of those in peers.py. A row
of its result has the classes' coefficients end to end.
"""

import numpy as np
from scipy import sparse
from sklearn import linear_model

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def _stop_at(tol, name="tol"):
    return {} if tol is None else {name: tol, "max_iter": 10_000}


def _along(model, X, y, settings):
    """Fit each setting in turn, from the last one's fit."""
    model.set_params(warm_start=len(settings) > 1)
    return np.array([model.set_params(**x).fit(X, y).coef_.flatten() for x in settings])


def sklearn_fit(solver, kind, X, y, alphas, l1_ratio, tol):
    options = {"solver": solver, "l1_ratio": l1_ratio, **_stop_at(tol)}
    if kind in POWERS:
        model = linear_model.TweedieRegressor(power=POWERS[kind], **options)
    else:
        model, alphas = linear_model.LogisticRegression(**options), len(y) * alphas
    return _along(model, X, y, [{"alpha": alpha} for alpha in alphas])


def glum_fit(kind, X, y, alphas, l1_ratio, tol):
    import glum

    family = glum.TweedieDistribution(POWERS[kind]) if kind in POWERS else "binomial"
    options = {"family": family, "l1_ratio": l1_ratio, **_stop_at(tol, "gradient_tol")}
    if len(alphas) == 1:
        return (
            glum.GeneralizedLinearRegressor(alpha=alphas[0], **options).fit(X, y).coef_
        )
    model = glum.GeneralizedLinearRegressor(alphas=alphas, alpha_search=True, **options)
    return model.fit(X, y).coef_path_


def skglm_fit(kind, X, y, alphas, l1_ratio, tol):
    import skglm

    model = skglm.SparseLogisticRegression(l1_ratio=l1_ratio, **_stop_at(tol))
    return _along(model, X, y, [{"alpha": alpha} for alpha in alphas])


def adelie_path(family, X, y, alphas, l1_ratio, options):
    import adelie

    return adelie.grpnet(
        adelie.matrix.sparse(X.tocsc()) if sparse.issparse(X) else np.asfortranarray(X),
        getattr(adelie.glm, family)(y),
        alpha=l1_ratio,
        lmda_path=alphas,
        early_exit=False,
        progress_bar=False,
        **options,
    ).betas


def adelie_fit(kind, X, y, alphas, l1_ratio, tol):
    options = {} if tol is None else {"tol": tol, "irls_tol": tol, "max_iters": 10**8}
    return adelie_path("binomial", X, y, alphas, l1_ratio, options)


def logistic_search(kind, X, y, *_):
    linear_model.LogisticRegressionCV(scoring="neg_log_loss").fit(X, y)
