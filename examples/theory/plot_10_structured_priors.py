"""
Smoothness, groups and yesterday's posterior
============================================

Three things that a Gaussian prior can say beyond "small". The data are generated.
"""

# %%
# A smoothness prior
# ------------------
# The features are 100 neighbouring wavelengths, and there are only 40 rows. A prior
# covariance says that neighbours have like coefficients. Its size is learned.
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import MAPRidge

rng = np.random.default_rng(0)
position = np.linspace(0, 1, 100)
truth = np.sin(3 * np.pi * position) * (1 - position)
X = rng.normal(size=(40, 100))
y = X @ truth + rng.normal(size=40)

K = np.exp(-0.5 * ((position[:, None] - position) / 0.12) ** 2)
smooth = MAPRidge(prior_covariance=K, compute_posterior=True).fit(X, y)

_, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
ax.plot(position, MAPRidge().fit(X, y).coef_, color="0.7", label="independent prior")
ax.plot(position, smooth.coef_, label="smooth prior, with 95% intervals")
ax.fill_between(position, *smooth.posterior_.interval().T, alpha=0.2)
ax.plot(position, truth, "k--", label="truth")
ax.set(xlabel="Wavelength", ylabel="Coefficient")
ax.legend()
plt.show()

# %%
# Groups
# ------
# The features come from three sources, of which one matters. Each group learns its
# own variance, so the one that matters is hardly shrunk.
groups = np.repeat(["clinical", "genes", "survey"], [20, 300, 300])
X = rng.normal(size=(150, 620))
y = X[:, :20] @ rng.normal(size=20) + rng.normal(size=150)

grouped = MAPRidge(feature_groups=groups).fit(X, y)
found = grouped.feature_groups_
for row in zip(found.labels, found.size, found.tau2, found.df):
    print("{:9} {:4} features   tau2 = {:.4f}   df = {:5.1f}".format(*row))
print(f"sigma2 = {grouped.sigma2_:.2f}")

# %%
# Yesterday's posterior as today's prior
# --------------------------------------
# ``as_prior`` hands a posterior to the next fit. Without an intercept, the result is
# that of one fit to all the days' rows.
X = rng.normal(size=(10, 8, 3))  # ten days of eight rows
truth = [1.0, -0.5, 0.0]
y = X @ truth + rng.normal(size=(10, 8))
first = MAPRidge(tau2=1.0, sigma2=1.0, fit_intercept=False, compute_posterior=True)

model, means, intervals = first, [], []
for X_day, y_day in zip(X, y):
    posterior = model.fit(X_day, y_day).posterior_
    means.append(posterior.mean)
    intervals.append(posterior.interval())
    model = model.as_prior()
print("day by day: ", means[-1].round(6))
print("all at once:", first.fit(np.vstack(X), y.ravel()).coef_.round(6))

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
days = np.arange(1, 11)
means, intervals = np.array(means), np.array(intervals)
for j in range(3):
    ax.plot(days, means[:, j], "o-", label=f"coefficient {j + 1}")
    ax.fill_between(days, *intervals[:, j].T, alpha=0.2)
ax.hlines(truth, 1, 10, color="k", linestyle="--", linewidth=1, label="truth")
ax.set(xlabel="Day", ylabel="Posterior mean and 95% interval", xticks=days)
figure.legend(loc="outside lower center", ncols=4)
plt.show()
