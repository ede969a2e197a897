"""
Searching for the prior's scale
===============================

The scale of a Laplace prior on the diabetes data is found in two ways: by the estimator
itself, and by ``GridSearchCV``.
"""

# %%
# With no arguments, ``MAPLasso`` picks ``b`` by cross-validation. ``SearchDisplay``
# draws that search. Where the curve is flat, scales far apart predict about equally
# well.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import MAPLasso, SearchDisplay

X, y = load_diabetes(return_X_y=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
learned = make_pipeline(StandardScaler(), MAPLasso()).fit(X_train, y_train)

_, ax = plt.subplots(layout="constrained")
SearchDisplay.from_estimator(learned, ax=ax)
plt.show()

# %%
# The scale is an ordinary parameter, so a grid search works too. Use one if you want
# another score, or to tune other steps of the Pipeline. Leave ``sigma2`` at ``"auto"``.
# The two searches use different folds, so they need not pick the same scale.
scales = {"maplasso__b": np.geomspace(0.2, 200, 16)}
grid = GridSearchCV(make_pipeline(StandardScaler(), MAPLasso()), scales)
searched = grid.fit(X_train, y_train).best_estimator_

for name, model in [("built-in search", learned), ("grid search", searched)]:
    print(f"{name:16} b = {model[-1].b_:5.2f}, R² = {model.score(X_test, y_test):.3f}")
