"""
Bias and variance
=================

A stronger penalty trades variance for bias, all the way from least squares to the
null model. The data are generated, so that both can be measured.
"""

# %%
# The true coefficients are drawn once from the prior N(0, τ²), and then rescaled so
# that their mean square is exactly τ². The same model is fitted to 200 training sets.
# New rows have independent features of variance 1, so an error in the coefficients adds
# its squared norm to the test error.
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import MAPRidge, map_path

rng = np.random.default_rng(0)
n, p, sigma2, tau2 = 50, 30, 4.0, 0.25
truth = rng.normal(size=p)
truth *= np.sqrt(tau2 / np.mean(truth**2))
penalties = np.geomspace(1e-2, 1e4, 121)
model = MAPRidge(sigma2=sigma2, fit_intercept=False)

coefs = []
for _ in range(200):
    X = rng.normal(size=(n, p))
    y = X @ truth + rng.normal(scale=np.sqrt(sigma2), size=n)
    coefs.append(map_path(model, X, y, scales=sigma2 / penalties).coefs)
bias2 = np.sum((np.mean(coefs, axis=0) - truth) ** 2, axis=1)
variance = np.var(coefs, axis=0).sum(axis=1)

# %%
# The test error is least at λ = σ²/τ², where the prior tells the truth about the size
# of the coefficients. Without the rescaling, 30 draws would be a little larger or
# smaller than τ² by chance, and the best penalty would move the opposite way.
error = bias2 + variance + sigma2
print(f"The best λ on the grid is {penalties[error.argmin()]:.0f}.")
print(f"σ²/τ² is {sigma2 / tau2:.0f}.")

figure, ax = plt.subplots(layout="constrained")
ax.semilogx(penalties, bias2, label="bias²")
ax.semilogx(penalties, variance, label="variance")
ax.semilogx(penalties, error, "k", label="test error, with noise")
ax.axvline(sigma2 / tau2, color="0.5", linestyle="--", label="σ²/τ²")
ax.set(
    xlabel="← least squares      Penalty λ      null model →", ylabel="Squared error"
)
figure.legend(loc="outside lower center", ncols=4)
plt.show()
