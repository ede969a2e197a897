"""A loss with a kink, such as a quantile's, with a penalty. Its fits are exact."""
