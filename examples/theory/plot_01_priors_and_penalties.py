"""
Priors and their penalties
==========================

A penalty is minus the logarithm of a prior density, times 2σ².
"""

# %%
# Both priors here have variance 1. The Laplace density has more mass near zero and
# more in the tails: it expects a few large coefficients among many small ones.
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

sigma2, tau2, b = 1.0, 1.0, np.sqrt(0.5)
priors = {
    "Gaussian, τ² = 1": stats.norm(scale=np.sqrt(tau2)),
    "Laplace, b = 0.71": stats.laplace(scale=b),
}
w = np.linspace(-4, 4, 401)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for name, prior in priors.items():
    left.plot(w, prior.pdf(w), label=name)
    right.plot(w, 2 * sigma2 * (prior.logpdf(0) - prior.logpdf(w)), label=name)
left.set(xlabel="Coefficient w", ylabel="Prior density")
right.set(xlabel="Coefficient w", ylabel="Penalty")
right.legend()
plt.show()

# %%
# The penalties are λ2 w² with λ2 = σ²/τ², and λ1 ``|w|`` with λ1 = 2σ²/b. The
# Gaussian's is level at zero, so it never holds a coefficient there. The Laplace
# prior's has a kink, which does.
