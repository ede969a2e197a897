"""
The paths of the three priors
=============================

How the coefficients grow as the prior widens, when three features are near copies of
one signal. The data are generated.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import MAPLasso, MAPRidge, PathDisplay, SoftThresholdElasticNet

rng = np.random.default_rng(0)
signal = rng.normal(size=(80, 1))
X = np.hstack([signal + 0.005 * rng.normal(size=(80, 3)), rng.normal(size=(80, 4))])
y = 3 * signal[:, 0] - 1.5 * X[:, 3] + rng.normal(size=80)
names = ["copy 1", "copy 2", "copy 3", "other", "noise 1", "noise 2", "noise 3"]

# %%
# Ridge shares the weight among the copies, but keeps all the noise features. The
# lasso drops noise features, but puts nearly all the weight on one copy, and which one
# changes along the path. The elastic net drops them and keeps the copies together.
# The dashed line marks the scale of each fit whose coefficients are printed.
models = {
    MAPRidge(tau2=0.3, sigma2=1.0): np.geomspace(1e-4, 3, 100),
    MAPLasso(b=0.05, sigma2=1.0): np.geomspace(3e-3, 0.3, 100),
    SoftThresholdElasticNet(b=0.05, tau2=0.2, sigma2=1.0): np.geomspace(3e-3, 0.3, 100),
}
figure, axes = plt.subplots(3, figsize=(7, 8), layout="constrained")
for ax, (model, scales) in zip(axes, models.items()):
    model.fit(X, y)
    display = PathDisplay.from_estimator(
        model, X, y, scales=scales, feature_names=names, ax=ax
    )
    lines = {line.get_label(): line for line in display.lines_}
    for i, name in enumerate(names):  # give a feature one colour in all the panels
        lines[name].set_color(f"C{i}")
    ax.get_legend().remove()
    ax.set_title(type(model).__name__)
    print(f"{type(model).__name__:24} copies: {model.coef_[:3].round(2)}")
figure.legend(handles=[lines[name] for name in names], loc="outside right center")
plt.show()
