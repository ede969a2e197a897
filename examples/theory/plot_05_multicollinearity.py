"""
Multicollinearity
=================

When features nearly repeat each other, X'X has eigenvalues near zero, and least
squares swings wildly along their directions. A Gaussian prior adds λ to each
eigenvalue. The data are generated.
"""

# %%
# Eight features are noisy copies of two signals, and every true coefficient is 1.
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import MAPRidge

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2)).repeat(4, axis=1) + 0.05 * rng.normal(size=(60, 8))
X -= X.mean(axis=0)
y = X.sum(axis=1, keepdims=True) + rng.normal(size=(60, 200))  # 200 draws of the noise

flat = MAPRidge(tau2=np.inf, sigma2=1.0).fit(X, y)
ridge = MAPRidge(tau2=0.25, sigma2=1.0).fit(X, y)
eigenvalues, penalty = np.linalg.eigvalsh(X.T @ X)[::-1], ridge.lambda2_[0, 0]

# %%
# The prior barely moves the two large eigenvalues, and lifts the six small ones. The
# coefficients then agree from one draw of the noise to the next.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.semilogy(eigenvalues, "o-", label="X'X")
left.semilogy(eigenvalues + penalty, "o-", label=f"X'X + {penalty:g} I")
left.set(xlabel="Direction", ylabel="Eigenvalue")
left.legend()
right.plot(*flat.coef_[:, :2].T, ".", label="least squares")
right.plot(*ridge.coef_[:, :2].T, ".", label="MAPRidge")
right.set(xlabel="First coefficient", ylabel="Second coefficient")
right.legend()
plt.show()
