"""
Quick start
===========

A Laplace prior on scikit-learn's diabetes data, with its scale found in two ways:
by the estimator itself, and by ``GridSearchCV``.
"""

# %%
# With no arguments, ``MAPLasso`` learns the prior scale ``b`` and the noise variance.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import MAPLasso, SearchDisplay

X, y = load_diabetes(return_X_y=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

learned = Pipeline([("scale", StandardScaler()), ("model", MAPLasso())])
learned.fit(X_train, y_train)
b, sigma2 = learned[-1].b_, learned[-1].sigma2_
print(f"learned:     b = {b:.2f}, test R2 = {learned.score(X_test, y_test):.3f}")

# %%
# The scale is an ordinary parameter, so a grid search works too. Pass ``sigma2``:
# left at "auto", it would be learned again for every candidate.
scales = np.geomspace(0.2, 200, 16)
pipeline = Pipeline([("scale", StandardScaler()), ("model", MAPLasso(sigma2=sigma2))])
grid = GridSearchCV(pipeline, {"model__b": scales}, scoring="neg_mean_squared_error")
best = grid.fit(X_train, y_train).best_estimator_
print(f"grid search: b = {best[-1].b_:.2f}, test R2 = {best.score(X_test, y_test):.3f}")

# %%
# The two searches use different folds. Where the curve is flat, scales far apart
# predict about equally well.
_, ax = plt.subplots(layout="constrained")
SearchDisplay.from_estimator(learned, ax=ax).lines_[0].set_label("built-in search")
ax.plot(scales, -grid.cv_results_["mean_test_score"], "o", label="GridSearchCV")
_ = ax.legend()
