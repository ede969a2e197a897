"""
Quick start
===========

Which measurements predict how diabetes progresses over a year, and how sure can we be?
The data are scikit-learn's 442 diabetes patients, from Efron, Hastie, Johnstone and
Tibshirani (2004).
"""

# %%
# ``MAPRidge`` puts a Gaussian prior on the coefficients. It learns the prior's variance
# ``tau2`` and the noise variance ``sigma2`` from the data. The features are scaled
# first, so each coefficient is the effect of one standard deviation.
import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import CoefficientDisplay, MAPRidge

diabetes = load_diabetes(scaled=False)
names = diabetes.feature_names
X, X_new, y, y_new = train_test_split(diabetes.data, diabetes.target, random_state=0)

ridge = MAPRidge(compute_posterior=True)
model = make_pipeline(StandardScaler(), ridge).fit(X, y)
print(ridge.summary(feature_names=names))

# %%
# The MAP is the most probable value, and the columns ``2.5%`` and ``97.5%`` are the
# ends of a 95% interval. Predictions have intervals too. We check them on new patients.
lower, upper = model.predict(X_new, quantiles=[0.05, 0.95]).T
inside = (lower <= y_new) & (y_new <= upper)
print(f"\nThe 90% prediction intervals hold {inside.mean():.0%} of the new patients.")

# %%
# Body mass index (``bmi``), the blood test ``s5`` and blood pressure (``bp``) clearly
# go with faster progression. The other blood tests have intervals that include zero.
figure, ax = plt.subplots(layout="constrained")
CoefficientDisplay.from_estimator(model, feature_names=names, ax=ax)
ax.set_xlabel("Change in progression per standard deviation")
figure.savefig("quick_start.png")
print("Saved the picture as quick_start.png in the current directory.")
