"""
From prior variance to penalty
==============================

A narrow prior is a strong penalty: λ = σ²/τ². The data are generated, with a noise
variance of 100.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_regression
from sklearn.preprocessing import scale

from sklearn_regpriors import MAPRidge, map_path

X, y = make_regression(n_samples=100, n_features=20, noise=10, random_state=42)
X = scale(X)

table = map_path(MAPRidge(sigma2=100), X, y, scales=[0.1, 1, 10, 100])
norms = np.linalg.norm(table.coefs, axis=1)
print(f"{'tau2':>6} {'lambda':>8} {'norm':>9} {'df':>6}")
for row in zip(table.scales, table.lambdas, norms, table.df):
    print("{:6g} {:8g} {:9.3f} {:6.2f}".format(*row))

# %%
# As λ grows, the norm falls from that of least squares to zero.
path = map_path(MAPRidge(sigma2=100), X, y, scales=np.geomspace(1e-3, 1e4, 100))

_, ax = plt.subplots(layout="constrained")
ax.semilogx(path.lambdas, np.linalg.norm(path.coefs, axis=1))
ax.plot(table.lambdas, norms, "o")
for tau2, point in zip(table.scales, zip(table.lambdas, norms)):
    ax.annotate(f"τ² = {tau2:g}", point, xytext=(6, 4), textcoords="offset points")
ax.set(xlabel="Penalty λ", ylabel="Norm of the coefficients", ylim=(-5, 185))
plt.show()
