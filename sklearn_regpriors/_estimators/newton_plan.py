"""The fit of a MAP estimator whose likelihood is not Gaussian, a target at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .. import _speed as speed
from .._data import Data, Folds, Split, count_repeats
from .._inference import GaussianPosterior, PseudoData, count_nodes, pseudo_data
from .._inputs.dask_input import Partitions
from .._inputs.offset import check_offset
from .._inputs.splits import is_table_of_counts, make_splits, split_counts
from .._likelihoods import Family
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


class Described(NamedTuple):
    """All that is found for one target."""

    fit: Fit
    prior: ElasticPrior
    groups: Any
    posterior: Any
    noise: dict[str, Any]  # what its predictions need to know of the likelihood
    x_std: Array
    mean_weight: float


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
        is_classes = self.likelihood.is_of_classes
        if self._needs_folds():
            splits = make_splits(
                self.cv, self.random_state, data, X, split_params, is_classes
            )
        data = data.compact()
        is_ours = self.cv is None and split_params["groups"] is None
        learns = any(prior.learned for prior in self.priors)
        if is_classes and learns and is_ours and is_table_of_counts(data):
            self._turn_to_folds()
            self.search = self.search._replace(has_spectrum=False)
            splits = split_counts(data, self.random_state)
        if is_classes and self.keeps_posterior and len(np.unique(data.y)) < k:
            raise ValueError(
                "The posterior is improper: a class has no row with weight. Drop its "
                "rows, or set compute_posterior=False."
            )
        if self.search.criterion == "cv":
            self.share_out_folds(data)
            self.recall_noise(data, lambda: splits)
        start, results = self.start(last_coef), []
        for i in range(self.layout.targets.size):
            one = data._replace(y=data.y[:, i : i + 1])
            results.append(
                self._fit_target(
                    one, i, splits, None if start is None else start[i : i + 1]
                )
            )
        return self._attributes(results, self.likelihood.score_name)

    def fit_partitions(self, partitions: Partitions, last_coef: Any) -> dict[str, Any]:
        self._turn_to_folds()
        n_folds = self.count_stream_folds()
        results = []
        for i in range(self.layout.targets.size):
            passes = Passes(
                partitions, self.likelihood, i, self.fit_intercept, self.offset
            )
            self.check_size(passes.problem.n_rows)
            prior = self.prior_of(i, x_std := passes.problem.x_std)
            fit = NewtonByPasses(passes, prior, self.search, self.stopping).fit(n_folds)
            noise = self.likelihood.description(passes.sums.n_fractions)
            pseudo_of = partial(passes.at, fit.sigma2)
            results.append(self._described(prior, fit, pseudo_of, noise, x_std))
        return self._attributes(results, "MSE of the pseudo-data")

    def count_stream_folds(self) -> int:
        learns = any(prior.learned for prior in self.priors)
        return super().count_stream_folds() if learns else 1

    def only_model(self, data: Data, splits: list[Split]) -> Model:
        return self._model(data.compact(), 0, splits, None)

    def prior_of(self, target: int, x_std: Array) -> ElasticPrior:
        if self.offset is not None:
            check_offset(x_std[self.offset])
        prior = self.priors[target if len(self.priors) > 1 else 0]
        return prior.standardized(x_std) if self.standardize else prior

    def _turn_to_folds(self) -> None:
        if self.has_default_criterion and self.search.criterion == "loo":
            self.search = self.search._replace(criterion="cv")

    def held_out_criterion(self) -> str | None:
        """Return the criterion, or that which gives the evidence a start and sigma2."""
        if self.search.criterion not in BY_EVIDENCE:
            return self.search.criterion
        return "loo" if self.search.has_spectrum and self.layout.n_outputs else "cv"

    def _needs_folds(self) -> bool:
        has_scale = any(prior.learned or prior.given for prior in self.priors)
        return has_scale and self.held_out_criterion() == "cv"

    def rows_of(self, data: Data, likelihood: Family) -> Observations:
        return Observations.of(data, self.fit_intercept, likelihood.loss(data.y[:, 0]))

    def model_of(
        self,
        rows: Observations,
        likelihood: Family,
        prior: ElasticPrior,
        splits: list[Split],
        start: Array | None,
    ) -> Model:
        folds = Folds(
            len(splits), lambda: map(rows.fold, splits), count_repeats(splits)
        )
        return Model.of(rows, likelihood, prior, self.stopping, folds, start)

    def _model(
        self, data: Data, target: int, splits: list[Split], start: Array | None
    ) -> Model:
        rows = self.rows_of(
            data, likelihood := self.likelihood.select(slice(target, target + 1))
        )
        return self.model_of(
            rows, likelihood, self.prior_of(target, rows.x_std), splits, start
        )

    def _fit_target(
        self, data: Data, target: int, splits: list[Split], start: Array | None
    ) -> Described:
        def pseudo() -> PseudoData:
            return pseudo_data(model.original, fit.coef, fit.intercept, fit.sigma2)

        model = self._model(data, target, splits, start)
        search = self.search._replace(has_spectrum=False)
        fit = learn(model, search._replace(criterion=self.held_out_criterion()))[0]
        family, rows = self.likelihood.select(slice(target, target + 1)), model.original
        y, weights = data.y[:, 0], rows.objective.weights
        by_the_evidence = search.criterion in BY_EVIDENCE and model.prior.learned
        has_evidence = by_the_evidence or self.keeps_posterior
        constant = family.log_constant(y, weights) if has_evidence else np.nan
        if by_the_evidence:
            sites = pseudo()
            scales, record = by_evidence(sites, model.prior, fit, self.stopping, search)
            fit = model.fit(fit.sigma2, **scales)[0]._replace(
                search=record, log_evidence=sites.log_evidence + constant
            )
        noise = family.description(family.count_fractions(y, weights))
        return self._described(model.prior, fit, pseudo, noise, rows.x_std, constant)

    def _described(
        self,
        prior: ElasticPrior,
        fit: Fit,
        pseudo_of: Callable[[], PseudoData],
        noise: dict[str, Any],
        x_std: Array,
        log_constant: float = np.nan,
    ) -> Described:
        """Return the fit, with its groups and its posterior where they are wanted."""
        groups, posterior, mean_weight = None, None, np.nan
        if prior.groups or self.keeps_posterior:
            pseudo = pseudo_of()
        if prior.groups:
            model = gaussian_model(pseudo, prior, fit.sigma2, self.stopping)
            groups = describe_groups(
                prior.groups, model, fit, max(self.layout.n_outputs, 1)
            )
        if self.keeps_posterior:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            bars = PseudoDataErrorBars(
                pseudo, fit, self.search, self.stopping, self.likelihood.is_of_classes
            )
            found, mean_weight = bars.of(prior, seed), pseudo.mean_weight
            found = replace(found, log_evidence=found.log_evidence + log_constant)
            posterior = pseudo.finished(
                self._in_our_terms(found, fit, pseudo), prior, seed
            )
        return Described(fit, prior, groups, posterior, noise, x_std, mean_weight)

    def _in_our_terms(self, posterior: Any, fit: Fit, pseudo: PseudoData) -> Any:
        """Put right what the pseudo-data say of the noise, which is not the model's."""
        is_classes = self.likelihood.is_of_classes
        noise_variance = 0.0 if is_classes else fit.sigma2 / pseudo.mean_weight
        changes: dict[str, Any] = {"noise_variance": noise_variance}
        if self.likelihood.sigma2 is None:
            changes["dof"] = max(pseudo.problem.n_contrasts - fit.df, 1)
        if isinstance(posterior, GaussianPosterior) and (
            is_classes or self.likelihood.sigma2 is None
        ):
            changes["conflict"] = posterior.prior_conflict
        return replace(posterior, **changes)

    def _attributes(self, results: list[Described], score_name: str) -> dict[str, Any]:
        fits, priors, groups, found, noises, x_stds, mean_weights = (
            [x for x in part if x is not None] for part in zip(*results)
        )
        for fit in fits:
            if fit.search:
                fit.search.loss = score_name
        attributes = self.attributes(fits, groups, found)
        if found:
            attributes |= self.describe(found, priors, fits, x_stds[0], mean_weights[0])
        family = {name: np.array([x[name] for x in noises]) for name in noises[0]}
        if self.layout.single:
            family = {name: values[0] for name, values in family.items()}
        if "dof" in family:
            attributes["dof_"] = family["dof"]
        return attributes | ({"_family": family} if family else {})
