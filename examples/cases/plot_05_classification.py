"""
Probabilities with error bars
=============================

Fitted to only 60 tumours, a classifier is sure of some new cases and not of others. The
posterior tells which: each bar is a 90% interval for the probability of malignancy.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from sklearn_regpriors import MAPLogisticRidge

X, benign = load_breast_cancer(return_X_y=True)
X, X_new, y, y_new = train_test_split(
    X[:, :10], benign == 0, train_size=60, test_size=80, random_state=0
)
model = MAPLogisticRidge(standardize=True, compute_posterior=True).fit(X, y)

order = np.argsort(model.decision_function(X_new))
X_new, y_new, rank = X_new[order], y_new[order], np.arange(len(order))
probability = model.predict_proba(X_new)[:, 1]
lower, upper = model.predict_proba(X_new, quantiles=[0.05, 0.95])[:, 1].T

_, ax = plt.subplots(layout="constrained")
for rows, label, color in [(~y_new, "benign", "C0"), (y_new, "malignant", "C1")]:
    ax.vlines(rank[rows], lower[rows], upper[rows], color, alpha=0.5)
    ax.plot(rank[rows], probability[rows], ".", color=color, label=f"was {label}")
ax.set(xlabel="New cases, by their score", ylabel="Probability of malignancy")
ax.legend(loc="upper left")
plt.show()
