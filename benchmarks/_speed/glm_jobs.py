"""The jobs and problems for classes, counts and amounts."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, sparse, special
from sklearn.preprocessing import scale

from benchmarks._data import dense_problem, draw_response, stored_problem
from benchmarks._models import ours
from benchmarks._speed.glm_peers import POWERS
from benchmarks._speed.jobs import Job
from benchmarks._speed.problems import Problem
from sklearn_regpriors import map_path


@dataclass(frozen=True)
class GLMProblem(Problem):
    kind: str = "binary"

    def load(self):
        """Return X, standardised if it is dense, and y with amounts of mean 1."""
        X, y = self.source()
        y = y / y.mean() if self.kind in ("tweedie", "gamma") else y
        if sparse.issparse(X):
            return X[:, X.getnnz(axis=0) > 0].asformat(self.layout), y
        return np.asarray(scale(X), order=self.layout), y


def _generated(kind, n, p, n_outputs=1, correlation=0.5):
    X, _ = dense_problem(n, p, 1, correlation=correlation)
    rng = np.random.default_rng(1)
    eta = X[:, :: p // 20] @ rng.normal(size=(len(X[0, :: p // 20]), n_outputs))
    return X, draw_response(
        kind, eta / eta.std() * (0.5 if kind in POWERS else 2), 1, rng
    )


def _policies(n=1_000_000, levels=(5, 8, 12, 20, 25, 50)):
    """One-hot factors with uneven levels, and a claim on about one row in ten."""
    rng = np.random.default_rng(0)
    codes = [rng.choice(k, n, p=rng.dirichlet(np.full(k, 2))) for k in levels]
    columns = (
        (np.array(codes).T + np.cumsum([0, *levels[:-1]])).ravel().astype(np.int32)
    )
    starts = np.arange(0, len(columns) + 1, len(levels), dtype=np.int32)
    X = sparse.csr_matrix((np.ones(len(columns)), columns, starts))
    return X, draw_response(
        "poisson", X @ rng.normal(0, 0.2, (X.shape[1], 1)) - 2.3, 1, rng
    )


GENERATED = [
    GLMProblem("tall", "C", partial(_generated, "binary", 20_000, 200)),
    GLMProblem("square", "F", partial(_generated, "binary", 1000, 800), True),
    GLMProblem(
        "ten classes",
        "C",
        partial(_generated, "multinomial", 3000, 60, 10),
        False,
        "multinomial",
    ),
    GLMProblem(
        "tall counts", "F", partial(_generated, "poisson", 100_000, 60), True, "poisson"
    ),
    GLMProblem("policies", "csr", _policies, False, "poisson"),
]

# name, layout, held out, kind
STORED = [
    ("saheart", "C", False, "binary"),
    ("sonar", "F", True, "binary"),
    ("musk", "C", False, "binary"),
    ("spam", "F", False, "binary"),
    ("nass", "C", True, "binary"),
    ("colon", "C", True, "binary"),
    ("singh", "F", False, "binary"),
    ("imdb_tfidf", "csr", False, "binary"),
    ("glass", "C", True, "multinomial"),
    ("dna", "csr", False, "multinomial"),
    ("srbct", "C", False, "multinomial"),
    ("biochemists", "C", False, "poisson"),
    ("nmes", "F", True, "poisson"),
    ("patents", "csr", False, "poisson"),
    ("ohlsson", "C", False, "poisson"),
    ("autoclaims", "F", False, "gamma"),
    ("claims5y", "C", True, "tweedie"),
]


def all_problems(folder):
    """The generated problems, and the stored ones if `folder` is given."""
    return GENERATED + [
        GLMProblem(name, layout, partial(stored_problem, folder / f"{name}.npz"), *rest)
        for name, layout, *rest in (STORED if folder else [])
    ]


@dataclass(frozen=True)
class GLMJob(Job):
    kind: str = "binary"

    @property
    def variant(self):
        return super().variant if self.l1_ratio or self.task != "fit" else "ridge"

    def n_outputs(self, y):
        return int(y.max()) + 1 if self.kind == "multinomial" else 1

    def _targets(self, y):
        return (
            np.eye(self.n_outputs(y))[y.astype(int)]
            if self.kind == "multinomial"
            else y[:, None]
        )

    def alphas(self, X, y):
        (n, p), targets = X.shape, self._targets(y)
        top = abs(X.T @ (targets - targets.mean(axis=0))).max() / n
        if self.task == "fit":
            return np.array(
                [self.fraction * top / self.l1_ratio if self.l1_ratio else 1 / n]
            )
        if self.task == "path":
            return top * np.geomspace(1, 1e-2 if n < p else 1e-3, 100)
        return np.empty(0)

    def _loss(self, levels, eta, targets):
        """The mean loss, and its slope in the intercepts."""
        eta = eta + levels
        if self.kind == "multinomial":
            logs = special.log_softmax(eta, axis=1)
            return -(targets * logs).sum() / len(eta), (np.exp(logs) - targets).mean(0)
        if self.kind == "binary":
            return np.mean(np.logaddexp(0, eta) - targets * eta), (
                special.expit(eta) - targets
            ).mean(0)
        power, mean = POWERS[self.kind], np.exp(eta)
        slope = ((mean - targets) * mean ** (1 - power)).mean(axis=0)
        if power == 1:
            return np.mean(special.kl_div(targets, mean)), slope
        if power == 2:
            return np.mean(targets / mean - np.log(targets / mean) - 1), slope
        return np.mean(
            2 * (np.sqrt(targets) - np.sqrt(mean)) ** 2 / np.sqrt(mean)
        ), slope

    def objectives(self, X, y, alphas, coefs):
        targets, losses = self._targets(y), []
        levels = np.zeros(targets.shape[1])
        for coef in coefs:
            eta = X @ coef.reshape(len(levels), -1).T
            options = {"jac": True, "options": {"gtol": 1e-7}}
            best = optimize.minimize(
                self._loss, levels, (eta - eta.mean(0), targets), **options
            )
            levels, losses = best.x, [*losses, best.fun]
        l1, l2 = np.abs(coefs).sum(axis=1), (coefs**2).sum(axis=1) / 2
        return losses + alphas * (self.l1_ratio * l1 + (1 - self.l1_ratio) * l2)

    def solve(self, X, y, alphas):
        """Our side, at the default tolerance."""
        scales = 1 / (len(y) * alphas)
        prior = {0: "ridge", 1: "lasso"}.get(self.l1_ratio, "enet")
        if self.task == "path":
            path = map_path(ours(prior, self.kind, sigma2=1.0), X, y, scales=scales)
            return path.coefs.reshape(len(scales), -1)
        if self.task != "fit":
            ours(prior, self.kind).fit(X, y)
            return None
        given = [
            scales[0] / share for share in (self.l1_ratio, 1 - self.l1_ratio) if share
        ]
        return ours(prior, self.kind, *given, sigma2=1.0).fit(X, y).coef_.reshape(1, -1)


def jobs_of(kind):
    is_classes, group = kind not in POWERS, "counts" if kind in POWERS else "classes"
    shared = ["glmnet"] + ["glum"] * (kind != "multinomial")
    l1 = ["newton-cd-gram", *shared, "newton-cd"]
    l2 = ["newton-cholesky", "lbfgs", "newton-cg", *shared]
    if kind == "binary":
        l1, l2 = [*l1, "adelie", "skglm"], [*l2, "adelie"]

    def job(name, task, peers, target, l1_ratio=1.0, fraction=None):
        named = tuple(f"{peer}:{kind}" for peer in peers)
        return GLMJob(
            f"{group} {name}", task, named, target, 1, l1_ratio, fraction, kind
        )

    return [
        job("fit", "fit", l1, 3, 1.0, 0.1),
        job("fit", "fit", l1, 3, 1.0, 0.01),
        job("fit", "fit", l1, 3, 0.5, 0.01),
        job("fit", "fit", l2, 3, 0.0),
        *[
            job(
                "path",
                "path",
                ["glmnet", *["adelie"] * (kind == "binary"), *shared[1:], l1[0]],
                3,
            )
        ]
        * is_classes,
        job("cv-glmnet", "lasso-search", ["cv.glmnet"], 10),
        *[job("ridge-cv", "ridge-search", ["LogisticRegressionCV"], 10, 0.0)]
        * is_classes,
    ]
