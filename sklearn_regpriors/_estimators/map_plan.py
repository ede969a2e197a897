"""The fit of a MAP estimator: learn the scales, and describe the result."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_random_state

from .. import _speed as speed
from .._accuracy import with_float_rules
from .._data import Data, Fold, Folds, LeastSquares, Split, least_squares, split_data
from .._inference import Posterior, resampled
from .._inputs.offset import check_offset
from .._inputs.per_feature import is_integer
from .._inputs.splits import N_FOLDS, are_fixed, make_splits
from .._likelihoods import Likelihood
from .._limits import check_posterior_size
from .._linalg import Array, as_slice
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._search import Noise, Search, learn, silent
from .._solvers import Box, Penalty, Solver, Stopping
from .._threads import default_jobs
from .attributes import describe_groups, fitted_attributes, posterior_attributes
from .error_bars import posteriors
from .lost_digits import warn_if_digits_are_lost
from .noise_memo import remembered
from .plan import Plan, warn_of_failures


@dataclass(eq=False)
class MAPPlan(Plan):
    likelihood: Likelihood
    priors: list[ElasticPrior]  # one for all the targets, or one for each
    search: Search
    stopping: Stopping
    cv: Any
    random_state: Any
    keeps_posterior: bool
    warm_start: bool
    offset: int | None  # the position of its column
    has_default_criterion: bool
    per_feature: list[str]  # the scales that are reported for each feature

    def check_size(self, n_rows: int) -> None:
        if self.keeps_posterior or self.search.criterion == "evidence":
            is_gaussian = all(prior.is_gaussian for prior in self.priors)
            if self.keeps_posterior or not is_gaussian:
                check_posterior_size(n_rows, self.layout.features.size, is_gaussian)

    def share_out_folds(self, data: Data) -> None:
        """Run the folds in threads by default, where BLAS leaves the cores idle."""
        if (
            self.search.n_jobs is None
            and data.is_sparse
            and speed.threads_folds(data.X.nnz)
        ):
            self.search = self.search._replace(n_jobs=default_jobs())

    def fit_rows(
        self, data: Data, X: Any, split_params: dict[str, Any], last_coef: Any
    ) -> dict[str, Any]:
        if self.search.criterion == "cv":
            recipe = self.cv, self.random_state
            splits_of = cache(partial(make_splits, *recipe, data, X, split_params))
            self.share_out_folds(data)
            if not self.search.has_spectrum:
                is_fixed = are_fixed(*recipe, split_params["groups"])
                self.recall_noise(data, splits_of, recipe if is_fixed else None)
            if self.priors[0].learned or not self.search.noise:
                problem, folds = split_data(data, self.fit_intercept, splits_of())
                return self.fit(problem, folds, last_coef)
        is_one_fit = bool(self.search.noise) or not self.search.criterion
        all_columns = (
            not is_one_fit
            or self.keeps_posterior
            or self.priors[0].is_gaussian
            or self.layout.targets.size > speed.FEW_TARGETS
        )
        problem = least_squares(data, self.fit_intercept, all_columns)
        is_plain = not (self.search.criterion or self.keeps_posterior)
        prior = self.priors[0]
        if (
            is_plain
            and self.layout.single
            and data.is_sparse
            and ("b" in prior.given or speed.copies_sparse(data.X.nnz))
            and prior.basis is None
            and not prior.groups
        ):
            return self._fit_with_df_deferred(data, problem, last_coef)
        return self.fit(problem, None, last_coef)

    def _fit_with_df_deferred(
        self, data: Data, problem: LeastSquares, last_coef: Any
    ) -> dict[str, Any]:
        """For sparse X, df can cost more than the fit, and a copy of X far less."""
        if self.offset is not None:
            check_offset(problem.x_std[self.offset])
        (model,) = self.models(problem, None, self.start(last_coef))
        assert model.likelihood.sigma2 is not None
        (fit,) = model.fit_without_df(model.likelihood.sigma2[0])
        attributes = self.attributes([fit], [], [])
        if np.isnan(fit.df):
            penalty = model.prior.penalty(fit.sigma2)
            index = model.solver.moving(fit.coordinates, penalty).nonzero()[0]
            X = data.X[:, as_slice(index, problem.n_features)]
            kept = Data(X, *deepcopy(data[1:]))
            task = partial(
                _df_of, kept, self.fit_intercept, penalty.on(index), self.stopping
            )
            del attributes["df_"]
            is_small = speed.copies_sparse(X.nnz)
            attributes |= {"_deferred_df": task} if is_small else {"df_": task()}
        return attributes

    def recall_noise(
        self, data: Data, splits_of: Callable[[], list[Split]], recipe: Any = None
    ) -> None:
        """Settle sigma2, if its search is one that other given scales would share.

        A `recipe` decides the splits, given the data, and so saves making them.
        """
        prior, search = self.priors[0], self.search._replace(has_spectrum=False)
        if (
            self.likelihood.sigma2 is not None
            or not prior.given
            or self.layout.targets.size > 1
            or search.track is not silent  # callbacks must see the search
        ):
            return
        prior, stopping = prior.relaxed(), self.stopping._replace(failures=set())

        def learn_noise() -> tuple[Noise, set[str]]:
            pilot = replace(self, priors=[prior], stopping=stopping)
            fit = learn(pilot.only_model(data, splits_of()), search)[0]
            return Noise(fit.sigma2, fit.search), stopping.failures

        settings = self.fit_intercept, self.standardize, search.one_se, stopping
        shape = [getattr(prior, field.name) for field in fields(prior)]
        inputs = (
            data.fingerprint(),
            recipe or splits_of(),
            self.likelihood,
            shape,
            settings,
        )
        noise, failures = remembered(inputs, learn_noise)
        self.search = self.search._replace(noise=noise)
        self.stopping.failures.update(failures)

    def count_stream_folds(self) -> int:
        if self.search.criterion == "loo":
            raise ValueError(
                'criterion="loo" needs the rows, which partial_fit and Dask do not '
                'keep. Use criterion="evidence" or "cv".'
            )
        if not (self.cv is None or is_integer(self.cv)):
            raise ValueError(
                "A cv splitter needs the rows, which partial_fit and Dask do not keep. "
                "Give cv as a number of folds."
            )
        return int(self.cv or N_FOLDS) if self.search.criterion == "cv" else 1

    def fit(
        self, problem: LeastSquares, folds: Folds[Fold] | None, last_coef: Any
    ) -> dict[str, Any]:
        if self.offset is not None:
            check_offset(problem.x_std[self.offset])
        models = self.models(problem, folds, self.start(last_coef))
        fits = [fit for model in models for fit in learn(model, self.search)]
        if not problem.has_residuals:
            warn_if_digits_are_lost(_by_target(models, fits))
        groups, found = [], []
        if feature_groups := self.priors[0].groups:
            groups = [
                describe_groups(feature_groups, *x) for x in _by_target(models, fits)
            ]
        each = len(fits) // len(models)
        for i, model in enumerate(models if self.keeps_posterior else ()):
            own = fits[i * each : (i + 1) * each]
            found += posteriors(model, own, self.search, self.random_state)
        attributes = self.attributes(fits, groups, found)
        if found:
            priors = [model.prior for model in models for _ in range(each)]
            mean_weight = problem.weight / problem.n_rows
            attributes |= self.describe(found, priors, fits, problem.x_std, mean_weight)
        return attributes

    def start(self, last_coef: Any) -> Array | None:
        """Return the coefficients to start from, with a row for each target."""
        shape = self.layout.targets.size, self.layout.n_coefs
        if (
            self.warm_start
            and last_coef is not None
            and np.size(last_coef) == np.prod(shape)
        ):
            return np.reshape(last_coef, shape)
        return None

    def attributes(
        self, fits: list[Fit], groups: list[Bunch], found: list[Any]
    ) -> dict[str, Any]:
        """Return the attributes, given each target's fit, groups and posterior."""
        layout, single = self.layout, self.layout.single
        for i, posterior in enumerate(found):
            if not np.isnan(posterior.log_evidence):
                fits[i] = fits[i]._replace(log_evidence=posterior.log_evidence)
        attributes = fitted_attributes(
            fits, self.fit_intercept, layout, self.per_feature
        )
        attributes["criterion_"] = self.search.criterion
        if self.offset is not None:
            attributes["_offset"] = self.offset
        if groups:
            attributes["feature_groups_"] = groups[0] if single else groups
        warn_of_failures(self.stopping.failures)
        return attributes

    def describe(
        self,
        found: list[Any],
        priors: list[ElasticPrior],
        fits: list[Fit],
        x_std: Array,
        mean_weight: float,
    ) -> dict[str, Any]:
        """Return the attributes that come with each target's posterior."""
        is_flat = self.layout.single and not self.layout.n_outputs
        if priors[0].box.constraints:
            seed, failures = (
                check_random_state(self.random_state).randint(2**31),
                set[str](),
            )
            found = [resampled(each, seed, failures) for each in found]
            warn_of_failures(failures)
        posterior = Posterior(found, is_flat, self.layout.features.labels)
        sds = [prior.filled(**fit.scales).std() for prior, fit in zip(priors, fits)]
        return posterior_attributes(posterior, sds, x_std, mean_weight)

    def only_model(self, data: Data, splits: list[Split]) -> Model:
        """Return the model of the only target."""
        if splits:
            return self.models(*split_data(data, self.fit_intercept, splits), None)[0]
        problem = least_squares(data, self.fit_intercept, all_columns=True)
        return self.models(problem, None, None)[0]

    def models(
        self, problem: LeastSquares, folds: Folds[Fold] | None, start: Array | None
    ) -> list[Model]:
        """Return a model for each prior."""
        priors = self.priors
        if self.standardize:
            priors = [prior.standardized(problem.x_std) for prior in priors]
        if len(priors) == 1:
            return [
                Model.of(
                    problem, self.likelihood, priors[0], self.stopping, folds, start
                )
            ]

        def model_of(target: int) -> Model:
            one = slice(target, target + 1)
            return Model.of(
                problem.select(one),
                self.likelihood.select(one),
                priors[target],
                self.stopping,
                folds and folds.map(lambda fold: fold.select(one)),
                None if start is None else start[one],
            )

        return list(map(model_of, range(len(priors))))


@with_float_rules
def _df_of(data: Data, intercept: bool, penalty: Penalty, stopping: Stopping) -> float:
    """Return that of columns which are all free to move."""
    if not (p := data.X.shape[1]):
        return float(intercept)
    solver = Solver(least_squares(data, intercept, False), Box.unbounded(p), stopping)
    return float(solver.df(np.ones(p), penalty) + intercept)


def _by_target(models: list[Model], fits: list[Fit]) -> list[tuple[Model, Fit]]:
    return list(zip((one for model in models for one in model.each_target()), fits))
