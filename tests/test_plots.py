"""The Displays draw what the model holds, under the user's names."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse, stats
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from sklearn_regpriors import (
    CoefficientDisplay,
    CoverageDisplay,
    MAPLasso,
    MAPLogisticRidge,
    MAPRidge,
    PathDisplay,
    SearchDisplay,
    SoftThresholdElasticNet,
)

from .helpers import (
    assert_close,
    each_class,
    finish,
    make_data,
    make_weights,
    run_python,
    stream,
)

X, Y = make_data()
NAMES = ["_hidden", r"$\frac$", "US$ or CA$", "d", "e", "f"]
FRAME = pd.DataFrame(X, columns=NAMES)
each_display = pytest.mark.parametrize(
    "display", [CoefficientDisplay, PathDisplay, SearchDisplay]
)


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def draw(display, estimator, X=X, y=Y, **options):
    data = (X, y) if display is PathDisplay else ()
    return display.from_estimator(estimator, *data, **options)


def shown_names(drawn):
    if isinstance(drawn, PathDisplay):
        return drawn.ax_.get_legend().get_texts()[: len(drawn.features_)]
    return drawn.ax_.get_yticklabels()


@each_display
@each_class
def test_a_display_draws_again_on_given_axes(display, cls):
    drawn = draw(display, cls(compute_posterior=True).fit(X, Y))
    figure, ax = pyplot.subplots()
    assert drawn.plot(ax=ax) is drawn
    assert (drawn.ax_, drawn.figure_) == (ax, figure)
    figure.canvas.draw()


@pytest.mark.parametrize(
    "estimator",
    [
        MAPRidge(),
        MAPRidge(np.inf),
        MAPRidge({"_hidden": 5.0, "d": 0.0}),
        MAPLasso(standardize=True, bounds=(-1, None)),
        MAPLasso(0.3),
        MAPLasso([np.inf, 0, 0.3, 0.3, 0.3, 0.3]),
        SoftThresholdElasticNet({"_hidden": np.inf}),
    ],
    ids=repr,
)
def test_the_path_passes_through_the_fit_at_the_mark(estimator):
    weights = make_weights(len(Y))
    fitted = estimator.fit(FRAME, Y, sample_weight=weights)
    before = repr(fitted)
    chosen = draw(PathDisplay, fitted, FRAME, sample_weight=weights).chosen
    drawn = draw(PathDisplay, fitted, FRAME, sample_weight=weights, scales=[chosen, 1])
    assert_close(drawn.coefs[0], fitted.coef_, 1e-6)
    assert drawn.chosen_.get_xdata()[0] == (chosen if chosen < np.inf else 1)
    assert repr(fitted) == before


def encoded(cv):
    """A fitted Pipeline that cross-fits an encoding, and its X."""
    frame = FRAME.assign(site=np.arange(len(Y)) % 13)
    encoder = make_column_transformer(
        (TargetEncoder(cv=cv), ["site"]), remainder="passthrough"
    )
    return make_pipeline(encoder, StandardScaler(), MAPRidge()).fit(frame, Y), frame


@pytest.mark.filterwarnings("error:The path misses")
@pytest.mark.parametrize("step", ["cross-fitted", "random"])
def test_the_path_passes_through_the_fit_of_a_pipeline(step):
    if step == "random":
        pipeline, data = make_pipeline(RBFSampler(gamma=0.1), MAPRidge()).fit(X, Y), X
    else:
        pipeline, data = encoded(KFold(4, shuffle=True, random_state=0))
    before = pickle.dumps(pipeline)
    drawn = draw(PathDisplay, pipeline, data, scales=[pipeline[-1].tau2_])
    assert_close(drawn.coefs[0], pipeline[-1].coef_, 1e-6)
    assert pickle.dumps(pipeline) == before


def test_a_path_that_cannot_be_reproduced_says_so():
    with pytest.warns(UserWarning, match="seed any random step"):
        draw(PathDisplay, *encoded(KFold(4, shuffle=True)))


def test_the_default_path_reaches_a_distant_scale():
    drawn = draw(PathDisplay, MAPLasso(1e6, sigma2=1.0).fit(X, Y), sparse.csr_array(X))
    assert drawn.scales.max() == pytest.approx(1e6)


@pytest.mark.parametrize(
    "estimator",
    [
        MAPRidge(),
        MAPRidge(criterion="loo"),
        MAPLasso(one_se=True),
        MAPLasso(criterion="evidence"),
    ],
    ids=repr,
)
def test_the_curve_is_the_search(estimator):
    search, name = (
        estimator.fit(X, Y).search_,
        "b" if "b" in vars(estimator) else "tau2",
    )
    drawn = draw(SearchDisplay, estimator)
    assert_close(drawn.lines_[0].get_xydata(), np.c_[search[name], search.score])
    assert len(drawn.bands_) == (search.criterion in ("cv", "loo"))
    assert drawn.chosen_.get_xdata()[0] == pytest.approx(getattr(estimator, f"{name}_"))


def test_an_elastic_net_shows_each_line_and_its_pure_ridge():
    fitted = SoftThresholdElasticNet().fit(X, Y)
    search, ridge = fitted.search_, fitted.search_.lambda1 == 0
    by_b = draw(SearchDisplay, fitted)
    assert len(by_b.lines_) == len(set(search.lambda2[~ridge])) > 1
    assert by_b.others_.get_ydata()[0] == search.score[ridge].min()
    by_ridge = draw(SearchDisplay, fitted, against="lambda2")
    assert_close(by_ridge.lines_[0].get_xdata(), search.lambda2[ridge])
    assert by_ridge.chosen_.get_ydata()[0] == search.score[search.best_index]


def test_the_bars_are_the_intervals():
    fitted = MAPLasso(compute_posterior=True).fit(X, Y)
    drawn = draw(CoefficientDisplay, fitted, level=0.8)
    ends = np.array(drawn.intervals_.get_segments())[..., 0]
    order = drawn.features_
    assert list(order[:3]) == [0, 1, 2]
    assert_close(ends, fitted.posterior_.interval(0.8)[order])
    assert_close(drawn.map_.get_xdata(), fitted.coef_[order])
    assert_close(drawn.mean_.get_xdata(), fitted.posterior_.mean[order])


def test_a_map_far_from_its_mean_is_shown():
    interval = np.tile([-1.0, 1.0], (2, 1))
    coef, mean = np.array([0.0, 3.0]), np.array([0.2, 0.1])
    drawn = CoefficientDisplay(coef=coef, mean=mean, interval=interval)
    assert list(drawn.plot(max_features=1).features_) == [1]


@pytest.mark.parametrize("display", [CoefficientDisplay, PathDisplay])
class TestNames:
    @pytest.mark.parametrize(
        ("wrap", "expected"),
        [
            (lambda m: m, NAMES),
            (lambda m: make_pipeline(m), NAMES),
            (lambda m: make_pipeline(StandardScaler(), "passthrough", m), NAMES),
            (lambda m: make_pipeline(StandardScaler(), make_pipeline(m)), NAMES),
            (
                lambda m: make_pipeline(FunctionTransformer(np.asarray), m),
                [f"x{j}" for j in range(6)],
            ),
            (
                lambda m: make_pipeline(
                    make_column_transformer((FunctionTransformer(np.tanh), NAMES)), m
                ),
                [f"x{j}" for j in range(6)],
            ),
            (
                lambda m: make_pipeline(
                    FunctionTransformer(np.tanh), StandardScaler(), m
                ),
                NAMES,
            ),
        ],
    )
    def test_they_are_found_and_stay_plain_text(self, display, wrap, expected):
        fitted = wrap(MAPRidge(compute_posterior=True)).fit(FRAME, Y)
        drawn = draw(display, fitted, FRAME)
        drawn.figure_.canvas.draw()
        names = [text.get_text() for text in shown_names(drawn)]
        assert names == [expected[j] for j in drawn.features_] and len(names) == 6
        assert not any(text.get_parse_math() for text in shown_names(drawn))

    def test_they_can_be_given(self, display):
        fitted = MAPRidge(compute_posterior=True).fit(X, Y)
        drawn = draw(display, fitted, feature_names=NAMES, max_features=2)
        assert [text.get_text() for text in shown_names(drawn)] == NAMES[:2]
        with pytest.raises(ValueError, match="feature_names has 2 names"):
            draw(display, fitted, feature_names=NAMES[:2])
        with pytest.raises(ValueError, match="max_features"):
            draw(display, fitted, max_features=0)

    def test_few_of_thousands_are_shown(self, display):
        wide = np.random.default_rng(0).normal(size=(100, 5000))
        y = wide[:, 4321] - wide[:, 7]
        fitted = MAPRidge(compute_posterior=True).fit(wide, y)
        drawn = draw(display, fitted, wide, y)
        assert {7, 4321} <= set(drawn.features_)
        assert len(shown_names(drawn)) <= 20 and len(drawn.ax_.lines) <= 12


@each_display
def test_a_target_must_be_chosen_and_is_the_one_drawn(display):
    both = np.c_[X[:, 5] + Y[::-1], Y]
    fitted = MAPLasso(compute_posterior=True).fit(X, both)
    for target in (None, 2, "a"):
        with pytest.raises(ValueError, match=r"target must say .* from 0 to 1"):
            draw(display, fitted, y=both, target=target)
    alone = draw(display, MAPLasso(compute_posterior=True).fit(X, Y))
    drawn = draw(display, fitted, y=both, target=1)
    for line, expected in zip(drawn.ax_.lines, alone.ax_.lines, strict=True):
        assert_close(line.get_xydata(), expected.get_xydata(), 1e-5)


@each_display
def test_a_stream_is_drawn_like_one_fit(display):
    estimator = MAPRidge(compute_posterior=True)
    streamed = draw(display, stream(estimator, X, Y)).ax_.lines[-1]
    whole = draw(display, estimator.fit(X, Y)).ax_.lines[-1]
    assert_close(streamed.get_xydata(), whole.get_xydata(), 1e-6)


@each_display
def test_other_and_unfitted_estimators_are_refused(display):
    with pytest.raises(TypeError, match="got Ridge"):
        draw(display, make_pipeline(Ridge()).fit(X, Y))
    with pytest.raises(NotFittedError):
        draw(display, MAPRidge())


def test_errors_say_what_is_missing():
    given = MAPLasso(1.0, sigma2=1.0).fit(FRAME, Y)
    with pytest.raises(ValueError, match="compute_posterior=True"):
        draw(CoefficientDisplay, given)
    with pytest.raises(ValueError, match="no search"):
        draw(SearchDisplay, given)
    with pytest.raises(ValueError, match="feature names"):
        draw(PathDisplay, given, FRAME[NAMES[::-1]])
    with pytest.raises(ValueError, match="y has shape"):
        draw(PathDisplay, given, FRAME, np.c_[Y, Y])
    with pytest.raises(ValueError, match="did not vary b"):
        draw(SearchDisplay, MAPRidge().fit(X, Y), against="b")
    assert not pyplot.get_fignums()


def test_matplotlib_is_needed_only_to_draw():
    code = """
import sys
sys.modules["matplotlib"] = None
from sklearn_regpriors import MAPRidge, SearchDisplay
fitted = MAPRidge().fit([[0.0], [1.0], [2.0], [4.0]], [0.0, 1.5, 1.0, 4.0])
try:
    SearchDisplay.from_estimator(fitted)
except ImportError as error:
    print(error)
"""
    assert "'plot' extra" in finish(run_python(code))


@pytest.mark.parametrize("display", [CoefficientDisplay, PathDisplay])
def test_units_and_rare_dummies_do_not_decide_the_order_or_the_axis(display):
    is_rare = np.arange(len(Y)) == 0
    data, y = np.c_[is_rare, X * [1e3, 1, 1, 1, 1, 1]], Y + 8 * is_rare
    fitted = MAPRidge(standardize=True, compute_posterior=True).fit(data, y)
    drawn = draw(display, fitted, data, y)
    assert abs(fitted.coef_).argmax() == 0 and drawn.features_[0] == 1
    ax, effects = drawn.ax_, fitted.coef_ * data.std(axis=0)
    assert "standard deviation" in ax.get_xlabel() + ax.get_ylabel()
    top = (ax.get_ylim() if display is PathDisplay else ax.get_xlim())[1]
    assert effects[1] < top < 1.5 * effects[1]
    ax = drawn.plot(standardize=False).ax_
    assert "Coefficient" in ax.get_xlabel() + ax.get_ylabel()


@each_display
def test_no_legend_covers_the_axes(display):
    ax = draw(display, MAPLasso(compute_posterior=True).fit(X, Y)).ax_
    ax.figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert not legend.overlaps(ax.bbox)
    assert not legend.overlaps(ax.xaxis.label.get_window_extent())
    assert ax.figure.bbox.contains(*legend.min) and ax.figure.bbox.contains(*legend.max)


@each_class
def test_the_path_goes_as_far_as_the_search(cls):
    fitted = cls().fit(X, Y)
    drawn = draw(PathDisplay, fitted)
    searched = fitted.search_[drawn.scale_name]
    searched = searched[searched < np.inf]
    assert_close(drawn.scales[[0, -1]] / [searched.min(), searched.max()], [1, 1])


def test_ordered_features_are_a_curve_with_a_band():
    data, y = make_data(40, 30)
    waves = 900 + 2 * np.arange(30)
    frame = pd.DataFrame(data, columns=[f"{wave} nm" for wave in waves])
    fitted = MAPRidge(compute_posterior=True).fit(frame, y)
    drawn = draw(CoefficientDisplay, fitted)
    assert_close(drawn.mean_.get_xydata(), np.c_[waves, fitted.posterior_.mean])
    corners = drawn.intervals_.get_paths()[0].vertices
    assert set(corners[:, 1]) == set(fitted.posterior_.interval().ravel())
    fitted.fit(frame.assign(batch=y), y)
    assert len(draw(CoefficientDisplay, fitted).features_) == 20
    assert len(draw(CoefficientDisplay, fitted, features="* nm").features_) == 30
    assert len(draw(CoefficientDisplay, fitted.fit(data, y)).features_) == 20
    assert len(draw(CoefficientDisplay, fitted, kind="curve").features_) == 30


def test_coverage_is_the_share_within_the_classical_intervals():
    (data, y), weights = make_data(400), make_weights(400)
    fitted = MAPRidge(np.inf, compute_posterior=True)
    fitted = make_pipeline(StandardScaler(), fitted).fit(data[:40], y[:40])
    mean, std = fitted.predict(data[40:], return_std=True, sample_weight=weights[40:])
    drawn = CoverageDisplay.from_estimator(
        fitted, data[40:], y[40:], levels=[0.9, 0.5], sample_weight=weights[40:]
    )
    inside = abs(y[40:] - mean) / std <= stats.t(33).ppf([[0.75], [0.95]])
    assert_close(drawn.line_.get_xydata(), np.c_[[0.5, 0.9], inside.mean(axis=1)])
    corners = drawn.band_.get_paths()[0].vertices
    at_half = np.unique(corners[abs(corners[:, 0] - 0.5) < 1e-9, 1])
    assert_close(at_half * 360, stats.binom(360, 0.5).interval(0.95))


def test_coverage_takes_a_transformed_y_and_one_of_several():
    data, y = make_data(200)
    ridge = MAPRidge(compute_posterior=True)
    logged = TransformedTargetRegressor(ridge, func=np.log, inverse_func=np.exp)
    expected = CoverageDisplay.from_estimator(ridge.fit(data, y), data, y).coverage
    drawn = CoverageDisplay.from_estimator(logged.fit(data, np.exp(y)), data, np.exp(y))
    assert_close(drawn.coverage, expected)
    ridge.fit(data, both := np.c_[y[::-1], y])
    drawn = CoverageDisplay.from_estimator(ridge, data, both, target=1)
    assert_close(drawn.coverage, expected)
    with pytest.raises(ValueError, match="target must be"):
        CoverageDisplay.from_estimator(ridge, data, both)
    with pytest.raises(TypeError, match="CalibrationDisplay"):
        CoverageDisplay.from_estimator(MAPLogisticRidge(), data, y > 4)
