"""
Shrinkage and soft thresholding
===============================

Take one feature of unit norm, whose least-squares coefficient is c. Ridge divides c
by 1 + λ2. The lasso moves it λ1/2 towards zero, and stops there. The elastic net
does both.
"""

# %%
# Each column of a 2-D ``y`` is a regression of its own, so one fit covers many c.
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import from_penalties, soft_threshold

c = np.linspace(-4, 4, 33)
X = np.array([[-1.0], [1.0]]) / np.sqrt(2)
y = X * c
penalties = {"ridge": (0, 1), "lasso": (2, 0), "elastic net": (2, 1)}

_, ax = plt.subplots(layout="constrained")
ax.plot(c, c, ":", color="0.5", label="least squares")
for name, (lambda1, lambda2) in penalties.items():
    formula = soft_threshold(c, lambda1 / 2) / (1 + lambda2)
    fitted = from_penalties(lambda1, lambda2).fit(X, y).coef_
    (line,) = ax.plot(c, formula, label=f"{name}: λ1 = {lambda1}, λ2 = {lambda2}")
    ax.plot(c, fitted, ".", color=line.get_color())
ax.set(xlabel="Least-squares value c", ylabel="MAP (dots) and formula (lines)")
ax.legend()
plt.show()
