"""
What unscaled features do
=========================

One scale for all the coefficients says that they are of like size. A coefficient is
in units of y per unit of its feature, so that belief depends on the units.
"""

# %%
# Fit the diabetes data as it comes, and again with body mass index in units a
# thousand times larger. It then needs a coefficient a thousand times larger too,
# which the prior forbids: the lasso drops its most useful feature.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

from sklearn_regpriors import MAPLasso

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
versions = {"bmi": X, "bmi / 1000": X.assign(bmi=X["bmi"] / 1000)}
rows = np.arange(X.shape[1])

_, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, standardize in zip(axes, [False, True]):
    for shift, (name, data) in zip([-0.2, 0.2], versions.items()):
        model = MAPLasso(b=5.0, sigma2=3000.0, standardize=standardize).fit(data, y)
        ax.barh(rows + shift, model.coef_ * data.std(), height=0.4, label=name)
    ax.set(
        title=f"standardize={standardize}", xlabel="Effect of one standard deviation"
    )
axes[0].set_yticks(rows, X.columns)
axes[0].invert_yaxis()
axes[1].legend()
plt.show()

# %%
# With ``standardize=True``, or a ``StandardScaler`` in front, units do not matter.
