"""
Probabilities with error bars
=============================

After seeing only 60 tumours, which new ones can a classifier be trusted with? The data
are scikit-learn's Wisconsin breast cancer set, by Wolberg, Street and Mangasarian.
"""

# %%
# The ten features are averages over the cell nuclei in an image. They are in different
# units, so we set ``standardize=True``. The prior's variance is learned.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from sklearn_regpriors import MAPLogisticRidge

tumours, benign = load_breast_cancer(return_X_y=True)
X, X_new, y, y_new = train_test_split(
    tumours[:, :10], benign == 0, train_size=60, random_state=0
)
model = MAPLogisticRidge(standardize=True, compute_posterior=True, random_state=0)
model.fit(X, y)

# %%
# With ``quantiles``, each probability of malignancy comes with an interval. We call a
# case unclear if its 90% interval includes one half, because another 60 tumours might
# well have led to the opposite verdict.
probability = model.predict_proba(X_new)[:, 1]
lower, upper = model.predict_proba(X_new, quantiles=[0.05, 0.95])[:, 1].T
unclear = (lower < 0.5) & (upper > 0.5)
wrong = model.predict(X_new) != y_new

for name, rows in [("clear", ~unclear), ("unclear", unclear)]:
    errors = f"{wrong[rows].sum()} wrong ({wrong[rows].mean():.0%})"
    print(f"{name:8} {rows.sum():3} new cases, {errors}")

# %%
# The picture shows every fifth new case, in the order of their probabilities.
shown = np.argsort(probability)[::5]
figure, ax = plt.subplots(figsize=(8, 4.4), layout="constrained")
for malignant, label, color in [(False, "benign", "C0"), (True, "malignant", "C1")]:
    rank = np.flatnonzero(y_new[shown] == malignant)
    rows = shown[rank]
    ax.vlines(rank, lower[rows], upper[rows], color, alpha=0.5)
    ax.plot(rank, probability[rows], ".", color=color, label=f"was {label}")
ax.axhline(0.5, color="0.5", linestyle=":")
ax.set(xlabel="New cases, in order", ylabel="Probability of malignancy (90% interval)")
figure.legend(loc="outside lower center", ncols=2)
plt.show()

# %%
# Conclusion
# ----------
# The intervals show which verdicts to doubt. The classifier is wrong for 3% of the
# clear cases, and for 28% of the unclear ones. Sending that unclear sixth of the cases
# for a second opinion would put 23 of its 36 errors under review. A clear verdict can
# still be wrong, because the interval is for the probability and not for the outcome.
