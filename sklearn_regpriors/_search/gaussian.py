"""Scales for a Gaussian prior without bounds, from one exact factorisation."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat

import numpy as np
from sklearn.utils import Bunch

from .._linalg import Array
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._solvers import Solution, Spectrum, as_iterative
from .evidence import Peak, log_evidence_at, maximise_evidence, stationary_noise
from .grid import grid_along
from .k_fold import k_fold_curve
from .leave_one_out import leave_one_out
from .search import BY_EVIDENCE, Search
from .walk import Curve, Walk


def by_spectrum(model: Model, search: Search) -> list[Fit]:
    """Learn sigma2 alone, or with one variance where no finite one is given."""
    prior, given_sigma2 = model.prior, model.likelihood.sigma2
    if not prior.learned:
        peak = peak_at_given_scales(model, prior, search.keeps_vectors)
        if peak.spectrum.counts_differ():
            return _one_by_one(model, search)
        fits = _fits_at(model, peak.spectrum, peak.lam, peak.sigma2, repeat(None))
        if prior.given:
            return fits
        # Least squares, for which the solver's refinement keeps a digit or two more.
        refined = zip(model.fit(1.0), fits)
        return [
            b._replace(coef=a.coef, intercept=a.intercept, coordinates=a.coordinates)
            for a, b in refined
        ]
    with_vectors = search.keeps_vectors or search.criterion == "loo"
    spectrum = model.spectrum(prior.penalty(lambda2=1).l2, with_vectors)
    if search.criterion in BY_EVIDENCE:
        has_prior = search.criterion == "posterior"
        peak = maximise_evidence(spectrum, given_sigma2, has_prior=has_prior)
        spectrum, lam, sigma2 = peak[:3]
        if has_prior and given_sigma2 is None:  # so that passing tau2 back repeats it
            peak = peak._replace(sigma2=(sigma2 := stationary_noise(spectrum, lam)))
        records = _evidence_records(search, peak)
    else:
        curves = _held_out_curves(model, search, spectrum)
        lam = np.array([curve.ts[curve.pick(search.one_se)] for curve in curves])
        spectrum = spectrum.accurate_for(lam)
        sigma2 = (
            stationary_noise(spectrum, lam) if given_sigma2 is None else given_sigma2
        )
        records = map(curve_record, [search] * len(lam), curves, sigma2, strict=True)
    if spectrum.counts_differ():
        return _one_by_one(model, search)
    return _fits_at(model, spectrum, lam, sigma2, records)


def _one_by_one(model: Model, search: Search) -> list[Fit]:
    return [by_spectrum(one, search)[0] for one in model.each_target()]


def peak_at_given_scales(
    model: Model, prior: ElasticPrior, with_vectors: bool = True
) -> Peak:
    """Return the evidence's maximum over sigma2, or its value at the given one."""
    spectrum = model.spectrum(prior.penalty(sigma2=1).l2, with_vectors)
    return maximise_evidence(spectrum, model.likelihood.sigma2, is_fixed=True)


def curve_record(search: Search, curve: Curve, sigma2: float) -> Bunch:
    ts, error, se, _ = curve
    return search.record(0 * ts, ts, sigma2, error, se, curve.pick(search.one_se))


def _fits_at(
    model: Model,
    spectrum: Spectrum,
    lam: Array,
    sigma2: Array,
    records: Iterable[Bunch | None],
) -> list[Fit]:
    solution = Solution(spectrum.coefs(lam), spectrum.df(lam))
    learned = [{"tau2": tau2} for tau2 in sigma2 / lam]
    evidence = log_evidence_at(spectrum, lam, sigma2)
    return model.fits_of(solution, sigma2, learned, records, evidence)


def _evidence_records(search: Search, peak: Peak) -> Iterator[Bunch]:
    """Yield each target's curve, with its maximum in place of the nearest point."""
    targets = np.arange(len(peak.lam))
    best = abs(np.log(peak.grid[:, None] / peak.lam)).argmin(axis=0)
    lambda2 = np.repeat(peak.grid[None], len(targets), axis=0)
    sigma2, score = peak.grid_sigma2.T.copy(), peak.grid_log_evidence.T.copy()
    lambda2[targets, best], sigma2[targets, best] = peak.lam, peak.sigma2
    score[targets, best] = peak.log_evidence
    table = search.record(0 * lambda2, lambda2, sigma2, score, None, 0)
    names = [name for name, value in table.items() if isinstance(value, np.ndarray)]
    fields = dict(table)
    for index, *rows in zip(best.tolist(), *(table[name] for name in names)):
        fields.update(zip(names, rows), best_index=index)
        yield Bunch(**fields)


def _held_out_curves(model: Model, search: Search, spectrum: Spectrum) -> list[Curve]:
    problem, ray = model.problem, model.prior.ray("tau2")
    grid = grid_along(model.solver, "tau2", ray)
    if not as_iterative(problem, problem.n_features):  # the whole curve is cheap
        grid = grid._replace(weak_column=0.0)
    if search.criterion == "cv":
        return [
            k_fold_curve(one, search, "ridge", ray, grid) for one in model.each_target()
        ]

    @cache
    def all_targets(*ts: float) -> tuple[Array, Array]:
        return leave_one_out(spectrum.accurate_for(np.array(ts)), np.array(ts))

    def curve_of(target: int, one: Model) -> Curve:
        def evaluate(ts: Array) -> Curve:
            error, se = all_targets(*ts.tolist())
            return Curve(ts, error[target], se[target], 0 * ts)

        return Walk(one, ray, grid).run(search, "ridge", len(grid.main), evaluate)

    return list(
        map(curve_of, range(problem.n_targets), model.each_target(), strict=True)
    )
