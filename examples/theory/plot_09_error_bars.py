"""
Error bars and prediction intervals
===================================

The Bayesian lasso on the diabetes data: a Laplace prior whose scale, like the noise
variance, maximises the evidence.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import CoefficientDisplay, MAPLasso, PathDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
lasso = MAPLasso(criterion="evidence", compute_posterior=True)
model = make_pipeline(StandardScaler(), lasso).set_output(transform="pandas").fit(X, y)
print(model[-1].summary())

# %%
# The MAP can be exactly zero, but the posterior is never sure of that. The wide
# intervals belong to blood measurements that are correlated with each other. All are
# conditional on this prior: see :doc:`/uncertainty`.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
PathDisplay.from_estimator(model, X, y, ax=left)
CoefficientDisplay.from_estimator(model, ax=right)
plt.show()

# %%
# A prediction interval is for a new observation, so most of its width is noise.
X_train, X_test, y_train, y_test = train_test_split(X, y.to_numpy(), random_state=0)
model.fit(X_train, y_train)
predicted = model.predict(X_test)
lower, upper = model.predict(X_test, quantiles=[0.05, 0.95]).T
inside, order = (lower <= y_test) & (y_test <= upper), np.argsort(predicted)

_, ax = plt.subplots(layout="constrained")
band = predicted[order], lower[order], upper[order]
ax.fill_between(*band, alpha=0.2, label="90% prediction interval")
ax.plot(predicted[inside], y_test[inside], ".", label=f"{inside.sum()} rows inside")
ax.plot(predicted[~inside], y_test[~inside], "x", label=f"{sum(~inside)} rows outside")
ax.set(xlabel="Predicted progression", ylabel="Observed, in held-out rows")
ax.legend()
plt.show()
