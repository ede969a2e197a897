"""
Streams and Dask
================

Rows that do not fit in memory can be fitted exactly, in one pass. The generated data
here are small, so that the results can be compared with a fit in memory.
"""

# %%
# ``partial_fit`` keeps only moments. The model is solved, with its scales learned
# from all the rows so far, whenever it is used.
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np

from sklearn_regpriors import IncrementalMAPRegressor, MAPRidge

rng = np.random.default_rng(0)
truth = rng.normal(scale=0.2, size=40)
X = rng.normal(size=(100_000, 40))
y = X @ truth + rng.normal(scale=3, size=len(X))

stream = IncrementalMAPRegressor(MAPRidge(compute_posterior=True))
ends, errors, stds = np.geomspace(100, len(X), 20).round().astype(int), [], []
for X_chunk, y_chunk in zip(np.split(X, ends[:-1]), np.split(y, ends[:-1])):
    stream.partial_fit(X_chunk, y_chunk)
    errors.append(np.linalg.norm(stream.coef_ - truth))
    stds.append(np.linalg.norm(stream.posterior_.std))

_, ax = plt.subplots(layout="constrained")
ax.loglog(ends, errors, "o", label="actual")
ax.loglog(ends, stds, label="expected by the posterior")
ax.set(xlabel="Rows seen", ylabel="Distance from the true coefficients")
ax.legend()
plt.show()

# %%
# Dask collections go straight to ``fit``, on whichever scheduler is active.
# Predictions stay lazy.
X_lazy, y_lazy = da.from_array(X, (10_000, 40)), da.from_array(y, 10_000)
on_dask = MAPRidge().fit(X_lazy, y_lazy)
print(on_dask.predict(X_lazy))

# %%
# Both agree with the fit in memory.
in_memory = MAPRidge().fit(X, y)
for name, model in [("stream", stream), ("Dask", on_dask)]:
    print(f"{name:6} differs by {abs(model.coef_ - in_memory.coef_).max():.0e}")
