"""
House prices, with priors by name
=================================

What you know about houses can go into the prior, by column name, through a
``ColumnTransformer``. The sales here are generated, and are no real market's.
"""

# %%
# Fifty sales, with gaps in one column and some rare districts.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_regpriors import CoefficientDisplay, MAPRidge

rng, n = np.random.default_rng(0), 50
area = rng.lognormal(np.log(120), 0.3, n)
district = rng.choice(8, n, p=[0.3, 0.2, 0.15, 0.15, 0.1, 0.05, 0.03, 0.02])
houses = pd.DataFrame(
    {
        "area": area,
        "baths": np.round(area / 70 + rng.normal(0, 0.4, n)).clip(1),
        "garage": rng.integers(0, 3, n),
        "fireplace": rng.integers(0, 2, n),
        "age": rng.uniform(0, 80, n),
        "district": np.array(list("ABCDEFGH"))[district],
    }
)
price = 60 + houses.iloc[:, :5] @ [1.8, 4, 8, 1, -0.5]  # in thousands
price += rng.normal(0, 20, 8)[district] + rng.normal(0, 30, n)
houses.loc[rng.random(n) < 0.1, "age"] = np.nan

columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), list(houses.columns[:5])),
    (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["district"]),
    verbose_feature_names_out=False,
).set_output(transform="pandas")

# %%
# Area surely matters, so its prior is flat. Amenities cannot lower a price, and age
# cannot raise it. Districts may differ more than the rest, which a pattern
# says even when a fold lacks a rare district. The common variance is learned.
ridge = MAPRidge(
    tau2={"area": np.inf},
    bounds=({"baths": 0, "garage": 0, "fireplace": 0}, {"age": 0}),
    relative_scale={"district*": 2.0},
    compute_posterior=True,
)
model = make_pipeline(columns, ridge)

for name, candidate in [
    ("least squares", make_pipeline(columns, MAPRidge(tau2=np.inf))),
    ("named priors", model),
]:
    scores = cross_val_score(
        candidate, houses, price, scoring="neg_root_mean_squared_error"
    )
    print(f"{name:14} RMSE {-scores.mean():.1f}")

# %%
# The gain in error is small, and varies with the sample. The larger gain is a model
# that makes sense: no coefficient, and no interval, crosses a bound.
display = CoefficientDisplay.from_estimator(model.fit(houses, price))
display.ax_.set_xlabel("Thousands, per standard deviation or per district")
plt.show()
