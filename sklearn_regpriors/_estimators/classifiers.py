"""The three classifiers: one model, with three priors."""

from dataclasses import dataclass
from typing import Any

from .classifier import MAPClassifier
from .docstrings import with_shared_docs
from .ridge_prior import RidgePrior


@with_shared_docs
@dataclass(eq=False, repr=False)
class MAPLogisticRidge(RidgePrior, MAPClassifier):
    """Logistic or multinomial regression with a Gaussian prior on the coefficients.

    The MAP minimises ``log loss + |w - prior_mean|² / (2 tau2)``, with the loss summed
    over the rows. It equals ``LogisticRegression(C=tau2)``. With three or more classes
    each has a row of coefficients, and so may any per-feature value.

    Parameters
    ----------
    {tau2}
    {shared}
    {search}
    {class_weight}
    {ridge}

    Attributes
    ----------
    {classes}
    {attributes}
    {groups}

    Examples
    --------
    >>> from sklearn_regpriors import MAPLogisticRidge
    >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], ["no", "no", "yes", "yes"]
    >>> MAPLogisticRidge(tau2=1.0).fit(X, y).predict_proba([[1.0]]).round(3)
    array([[0.268, 0.732]])
    """

    _summary_facts = ("tau2", "df")


@with_shared_docs
@dataclass(eq=False, repr=False)
class MAPLogisticLasso(MAPClassifier):
    """Logistic or multinomial regression with a Laplace prior on the coefficients.

    The MAP minimises ``log loss + |w - prior_mean|₁ / b``, with the loss summed over
    the rows. It equals ``LogisticRegression(C=b, l1_ratio=1)``. With three or more
    classes each has a row of coefficients, and so may any per-feature value.

    Parameters
    ----------
    {b}
    {shared}
    {search}
    {class_weight}

    Attributes
    ----------
    {classes}
    {attributes}

    Examples
    --------
    >>> from sklearn_regpriors import MAPLogisticLasso
    >>> X, y = [[-1.0, 0.1], [-1.0, 0.0], [1.0, 0.0], [1.0, 0.2]], [0, 0, 1, 1]
    >>> MAPLogisticLasso(b=1.0).fit(X, y).coef_.round(4)
    array([[1.0986, 0.    ]])
    """

    _scale_names = ("b",)
    _summary_facts = ("b", "df")

    b: Any = "auto"


@with_shared_docs
@dataclass(eq=False, repr=False)
class MAPLogisticElasticNet(MAPClassifier):
    """Logistic or multinomial regression with a Laplace times a Gaussian prior.

    The MAP minimises ``log loss + |u|₁ / b + |u|² / (2 tau2)``, with the loss summed
    over the rows and ``u = w - prior_mean``. Learning both scales can end at pure ridge
    or pure lasso, with `inf` for the other scale. With three or more classes each has a
    row of coefficients, and so may any per-feature value.

    Parameters
    ----------
    {b}
    {tau2}
    {shared}
    {search}
    {class_weight}

    Attributes
    ----------
    {classes}
    {attributes}

    Examples
    --------
    >>> from sklearn_regpriors import MAPLogisticElasticNet
    >>> X, y = [[-1.0, 0.1], [-1.0, 0.0], [1.0, 0.0], [1.0, 0.2]], [0, 0, 1, 1]
    >>> MAPLogisticElasticNet(1.0, 1.0).fit(X, y).predict([[0.5, 0.0]])
    array([1])
    """

    _scale_names = ("b", "tau2")
    _summary_facts = ("b", "tau2", "df")

    b: Any = "auto"
    tau2: Any = "auto"
