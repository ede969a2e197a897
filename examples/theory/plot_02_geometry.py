"""
The ball and the diamond
========================

The MAP is the point where a contour of the residual sum of squares (RSS) touches a
contour of the prior. The data are generated.
"""

# %%
# A Gaussian prior's contours are circles, which can be touched anywhere. A Laplace
# prior's are diamonds, which are often touched at a corner, where a coefficient is 0.
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import MAPLasso, MAPRidge

rng = np.random.default_rng(0)
X = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], size=100)
y = X @ [0.5, 2.0] + rng.normal(size=100)
settings = {"sigma2": 1.0, "fit_intercept": False}
mle = MAPRidge(tau2=np.inf, **settings).fit(X, y).coef_


def excess_rss(w):
    return np.sum(((w - mle) @ (X.T @ X)) * (w - mle), axis=-1)


w1, w2 = np.meshgrid(np.linspace(-1.6, 2.4, 300), np.linspace(-1.4, 4.0, 300))
plane = np.stack([w1, w2], axis=-1)
models = {2: MAPRidge(tau2=0.008, **settings), 1: MAPLasso(b=0.009, **settings)}

figure, axes = plt.subplots(1, 2, figsize=(8, 5.4), layout="constrained")
for ax, (order, model) in zip(axes, models.items()):
    coef = model.fit(X, y).coef_
    size = np.linalg.norm(plane, order, axis=-1)
    ax.contourf(w1, w2, size, [0, np.linalg.norm(coef, order)], colors="C0", alpha=0.3)
    levels = excess_rss(coef) * np.array([0.1, 0.4, 1])
    ax.contour(w1, w2, excess_rss(plane), levels, colors="C1")
    ax.axhline(0, color="0.7", linewidth=1)
    ax.axvline(0, color="0.7", linewidth=1)
    ax.plot(*mle, "k+", label="least squares")
    ax.plot(*coef, "ko", label="MAP")
    title = f"{type(model).__name__}: MAP at ({coef[0]:.2f}, {coef[1]:.2f})"
    ax.set(title=title, xlabel="w1", ylabel="w2", aspect="equal")
ax.fill([], [], "C0", alpha=0.3, label="inside the prior's contour")
ax.plot([], [], "C1", label="contours of the RSS")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
plt.show()
