"""The fit of a MAP estimator whose likelihood is not Gaussian, a target at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .. import _speed as speed
from .._data import Data, Folds, Split, count_repeats
from .._inference import GaussianPosterior, PseudoData, count_nodes, pseudo_data
from .._inputs.dask_input import Partitions
from .._inputs.offset import check_offset
from .._inputs.splits import make_splits
from .._likelihoods import Categorical, Family, TweedieFamily
from .._limits import check_posterior_size, check_quadrature_size
from .._linalg import Array
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._search import BY_EVIDENCE, by_evidence, gaussian_model, learn
from .._solvers import Observations
from .attributes import describe_groups
from .map_plan import MAPPlan
from .newton_by_passes import NewtonByPasses
from .newton_error_bars import PseudoDataErrorBars
from .passes import Passes


@dataclass(eq=False)
class NewtonPlan(MAPPlan):
    likelihood: Family

    def check_size(self, n_rows: int) -> None:
        if self.keeps_posterior or self.search.criterion in BY_EVIDENCE:
            d = max(self.layout.n_outputs - 1, 1)
            is_gaussian = all(prior.is_gaussian for prior in self.priors)
            check_posterior_size(n_rows * d, self.layout.n_coefs, is_gaussian)
            if d > 1:
                check_quadrature_size(
                    n_rows, d + 1, count_nodes(d), self.layout.n_coefs
                )

    def fit_rows(
        self, data: Data, X: Any, split_params: dict[str, Any], last_coef: Any
    ) -> dict[str, Any]:
        k, p = max(self.layout.n_outputs, 1), self.layout.features.size
        if not speed.prefers_leave_one_out(data.n_rows, p, k):
            self._turn_to_folds()
        splits: list[Split] = []
        if self._held_out_criterion() == "cv":
            is_classes = isinstance(self.likelihood, Categorical)
            splits = make_splits(
                self.cv, self.random_state, data, X, split_params, is_classes
            )
        data, start, results = data.compact(), self.start(last_coef), []
        for i in range(self.layout.targets.size):
            one = data._replace(y=data.y[:, i : i + 1])
            model = self._model(
                one, i, splits, None if start is None else start[i : i + 1]
            )
            results.append(self._fit_model(model))
        is_whole = bool((data.y % 1 == 0).all()) if self._counts() else False
        return self._attributes(results, is_whole, self.likelihood.score_name)

    def fit_partitions(self, partitions: Partitions, last_coef: Any) -> dict[str, Any]:
        self._turn_to_folds()
        n_folds = self.count_stream_folds()
        results, is_whole = [], True
        for i in range(self.layout.targets.size):
            passes = Passes(
                partitions, self.likelihood, i, self.fit_intercept, self.offset
            )
            self.check_size(passes.problem.n_rows)
            prior = self._prior_of(i, passes.problem.x_std)
            fit = NewtonByPasses(passes, prior, self.search, self.stopping).fit(n_folds)
            results.append(self._described(prior, fit, partial(passes.at, fit.sigma2)))
            is_whole &= passes.is_whole
        return self._attributes(results, is_whole, "MSE of the pseudo-data")

    def count_stream_folds(self) -> int:
        return (
            super().count_stream_folds() if any(p.learned for p in self.priors) else 1
        )

    def path_model(self, data: Data) -> Model:
        return self._model(data.compact(), 0, [], None)

    def _prior_of(self, target: int, x_std: Array) -> ElasticPrior:
        if self.offset is not None:
            check_offset(x_std[self.offset])
        prior = self.priors[target if len(self.priors) > 1 else 0]
        return prior.standardized(x_std) if self.standardize else prior

    def _turn_to_folds(self) -> None:
        if self.has_default_criterion and self.search.criterion == "loo":
            self.search = self.search._replace(criterion="cv")

    def _held_out_criterion(self) -> str | None:
        """Return the criterion, or that which gives the evidence a start and sigma2."""
        if self.search.criterion not in BY_EVIDENCE:
            return self.search.criterion
        return "loo" if self.search.has_spectrum else "cv"

    def _counts(self) -> bool:
        return isinstance(self.likelihood, TweedieFamily) and self.likelihood.power == 1

    def _model(
        self, data: Data, target: int, splits: list[Split], start: Array | None
    ) -> Model:
        likelihood = self.likelihood.select(slice(target, target + 1))
        rows = Observations.of(data, self.fit_intercept, likelihood.loss(data.y[:, 0]))
        folds: Any = Folds(
            len(splits), lambda: map(rows.fold, splits), count_repeats(splits)
        )
        prior = self._prior_of(target, rows.x_std)
        return Model.of(rows, likelihood, prior, self.stopping, folds, start)

    def _fit_model(self, model: Model) -> tuple[Fit, Any, Any]:
        def pseudo() -> PseudoData:
            return pseudo_data(model.original, fit.coef, fit.intercept, fit.sigma2)

        search = self.search._replace(has_spectrum=False)
        fit = learn(model, search._replace(criterion=self._held_out_criterion()))[0]
        if search.criterion in BY_EVIDENCE and model.prior.learned:
            scales, record = by_evidence(
                pseudo(), model.prior, fit, self.stopping, search
            )
            fit = model.fit(fit.sigma2, **scales)[0]._replace(search=record)
        return self._described(model.prior, fit, pseudo)

    def _described(
        self, prior: ElasticPrior, fit: Fit, pseudo_of: Callable[[], PseudoData]
    ) -> tuple[Fit, Any, Any]:
        """Return the fit, with its groups and its posterior where they are wanted."""
        groups = posterior = None
        if prior.groups or self.keeps_posterior:
            pseudo = pseudo_of()
        if prior.groups:
            model = gaussian_model(pseudo, prior, fit.sigma2, self.stopping)
            groups = describe_groups(
                prior.groups, model, fit, max(self.layout.n_outputs, 1)
            )
        if self.keeps_posterior:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            bars = PseudoDataErrorBars(pseudo, fit, self.search, self.stopping)
            found = bars.of(prior, seed)
            posterior = pseudo.finished(
                self._in_our_terms(found, fit, pseudo), prior, seed
            )
        return fit, groups, posterior

    def _in_our_terms(self, posterior: Any, fit: Fit, pseudo: PseudoData) -> Any:
        """Put right what the pseudo-data say of the noise, which is not the model's."""
        is_classes = isinstance(self.likelihood, Categorical)
        changes: dict[str, Any] = {"noise_variance": 0.0}
        if not is_classes:
            changes = {
                "noise_variance": fit.sigma2 / pseudo.mean_weight,
                "log_evidence": np.nan,
            }
        if self.likelihood.sigma2 is None:
            changes["dof"] = max(pseudo.problem.n_contrasts - fit.df, 1)
        if isinstance(posterior, GaussianPosterior) and (
            is_classes or self.likelihood.sigma2 is None
        ):
            changes["conflict"] = posterior.prior_conflict
        return replace(posterior, **changes)

    def _attributes(
        self, results: list[tuple[Fit, Any, Any]], is_whole: bool, score_name: str
    ) -> dict[str, Any]:
        fits, groups, found = (
            [x for x in part if x is not None] for part in zip(*results)
        )
        for fit in fits:
            if fit.search:
                fit.search.loss = score_name
        attributes = self.attributes(fits, groups, found)
        if isinstance(self.likelihood, TweedieFamily):
            attributes["_family"] = {
                "power": self.likelihood.power,
                "is_whole": is_whole,
            }
        return attributes
