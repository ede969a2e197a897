"""The peers' side of each job. glmnet's is in server.R.

Each function takes (X, y, alphas, l1_ratio, tol), where a `tol` of None asks for
the peer's defaults. It returns a row of coefficients per alpha, if there is an
objective to compare. Imports are local, since any peer may be absent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse
from sklearn import linear_model

from benchmarks._speed import glm_peers as glm
from benchmarks._speed.jobs import grid_search


def _stop_at(tol, **limits):
    """Options that stop on `tol` alone, with the iteration limits out of the way."""
    return {} if tol is None else {"tol": tol, **limits}


def _lasso_or_enet(module, alphas, l1_ratio, **options):
    if l1_ratio == 1:
        return module.Lasso(alpha=alphas[0], **options)
    return module.ElasticNet(alpha=alphas[0], l1_ratio=l1_ratio, **options)


def _centring(X):
    """Path functions fit no intercept. Dense X is centred; sparse X needs this."""
    if not sparse.issparse(X):
        return {}
    return {"X_offset": np.ravel(X.mean(axis=0)), "X_scale": np.ones(X.shape[1])}


def _sklearn(X, y, alphas, l1_ratio, tol, precompute=False):
    options = {"precompute": precompute, **_stop_at(tol, max_iter=10**7)}
    if len(alphas) == 1:
        return _lasso_or_enet(linear_model, alphas, l1_ratio, **options).fit(X, y).coef_
    return linear_model.lasso_path(X, y, alphas=alphas, **options, **_centring(X))[1].T


def _celer(X, y, alphas, l1_ratio, tol):
    import celer

    options = _stop_at(tol, max_iter=1000)
    if len(alphas) == 1:
        return _lasso_or_enet(celer, alphas, l1_ratio, **options).fit(X, y).coef_
    options |= _centring(X)
    return celer.celer_path(X, y, "lasso", alphas=alphas, **options)[1].T


def _skglm(X, y, alphas, l1_ratio, tol):
    import skglm

    model = _lasso_or_enet(skglm, alphas, l1_ratio, **_stop_at(tol, max_iter=1000))
    if len(alphas) == 1:
        return model.fit(X, y).coef_
    return model.path(X, y, alphas)[1][: X.shape[1]].T


def _adelie(X, y, alphas, l1_ratio, tol):
    options = _stop_at(tol, max_iters=10**8)
    return glm.adelie_path("gaussian", X, y, alphas, l1_ratio, options)


def _ridge(X, y, alphas, l1_ratio, tol):
    return linear_model.Ridge(len(y) * alphas[0], **_stop_at(tol)).fit(X, y).coef_


def _grid(X, y, alphas, *_):
    grid_search(X, linear_model.Lasso(), "alpha", alphas).fit(X, y)


def _at_defaults(module, name):
    def solve(X, y, *_):
        getattr(import_module(module), name)().fit(X, y)

    return solve


def _dense(X):
    return not sparse.issparse(X)


def _dense_and_tall(X):
    return _dense(X) and X.shape[0] >= X.shape[1]


@dataclass(frozen=True)
class Peer:
    package: str
    solve: Callable | None
    digits: range = range(0)  # tolerances of 10**-digits are tried, loosest first
    suits: Callable = lambda X: True


_sklearn_defaults = partial(_at_defaults, "sklearn.linear_model")
_fastridge_defaults = partial(_at_defaults, "fastridge")

PEERS = {
    "sklearn": Peer("sklearn", _sklearn, range(2, 15)),
    "sklearn-gram": Peer(
        "sklearn", partial(_sklearn, precompute=True), range(2, 15), _dense_and_tall
    ),
    "celer": Peer("celer", _celer, range(2, 15)),
    "skglm": Peer("skglm", _skglm, range(2, 15)),
    "adelie": Peer("adelie", _adelie, range(5, 19)),
    "glmnet": Peer("glmnet", None, range(5, 19)),
    "cv.glmnet": Peer("glmnet", None),
    "LassoCV": Peer("sklearn", _sklearn_defaults("LassoCV")),
    "ElasticNetCV": Peer("sklearn", _sklearn_defaults("ElasticNetCV")),
    "RidgeCV": Peer("sklearn", _sklearn_defaults("RidgeCV")),
    "BayesianRidge": Peer("sklearn", _sklearn_defaults("BayesianRidge"), suits=_dense),
    "fastridge-em": Peer("fastridge", _fastridge_defaults("RidgeEM"), suits=_dense),
    "fastridge-loo": Peer("fastridge", _fastridge_defaults("RidgeLOOCV"), suits=_dense),
    "Ridge": Peer("sklearn", _ridge, range(2, 15)),
    "GridSearchCV": Peer("sklearn", _grid),
}


def _has_small_hessian(X):
    return X.shape[1] <= 1000


_GLM_PEERS = {
    **{
        solver: Peer("sklearn", partial(glm.sklearn_fit, solver), range(2, 13), suits)
        for solver, suits in [
            ("lbfgs", Peer.suits),
            ("newton-cg", Peer.suits),
            ("newton-cd", Peer.suits),
            ("newton-cholesky", _has_small_hessian),
            ("newton-cd-gram", _has_small_hessian),
        ]
    },
    "glum": Peer("glum", glm.glum_fit, range(2, 13), _has_small_hessian),
    "skglm": Peer("skglm", glm.skglm_fit, range(2, 13)),
    "adelie": Peer("adelie", glm.adelie_fit, range(5, 19)),
    "LogisticRegressionCV": Peer("sklearn", glm.logistic_search),
    "glmnet": PEERS["glmnet"],
    "cv.glmnet": PEERS["cv.glmnet"],
}
PEERS |= {
    f"{name}:{kind}": replace(peer, solve=peer.solve and partial(peer.solve, kind))
    for name, peer in _GLM_PEERS.items()
    for kind in ("binary", "multinomial", *glm.POWERS)
}
