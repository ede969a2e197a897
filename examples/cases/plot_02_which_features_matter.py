"""
Which features matter?
======================

Five of 500 correlated features have an effect, and there are only 100 rows. The lasso
keeps dozens. The spike and slab tells how sure each one is.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import CoefficientDisplay, MAPLasso, SpikeAndSlabRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 500)) + 0.7 * rng.normal(size=(100, 1))
effects = [40, 130, 250, 320, 460]
y = X[:, effects] @ [1.5, -1.0, 1.0, 0.8, -0.45] + rng.normal(size=100)

model = SpikeAndSlabRegressor().fit(X, y)
print("The lasso keeps", np.count_nonzero(MAPLasso().fit(X, y).coef_), "features.")
print("Probabilities of the true ones:", model.inclusion_probability_[effects].round(2))

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.plot(model.inclusion_probability_, ".", label="feature")
probabilities = model.inclusion_probability_[effects]
left.plot(effects, probabilities, "o", ms=10, mfc="none", label="true effect")
left.set(xlabel="Feature", ylabel="Probability of a large effect")
left.legend(loc="center left")
CoefficientDisplay.from_estimator(model, max_features=8, ax=right)
plt.show()
