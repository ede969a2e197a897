"""Our estimator for each prior and each kind of y."""

import sklearn_regpriors as rp

REGRESSORS = {
    "ridge": rp.MAPRidge,
    "lasso": rp.MAPLasso,
    "enet": rp.SoftThresholdElasticNet,
}
CLASSIFIERS = {
    "ridge": rp.MAPLogisticRidge,
    "lasso": rp.MAPLogisticLasso,
    "enet": rp.MAPLogisticElasticNet,
}


def ours(prior, kind, *scales, **params):
    if kind in ("binary", "multinomial"):
        params.pop("sigma2", None)
        return CLASSIFIERS[prior](*scales, **params)
    likelihood = rp.Tweedie(1.5) if kind == "tweedie" else kind
    return REGRESSORS[prior](*scales, likelihood=likelihood, **params)
