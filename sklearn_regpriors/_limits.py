"""The sizes past which a method is refused, as it would run out of time or memory."""

MAX_DENSE_ORDER, MAX_SPARSE_ORDER = 10_000, 4_000
MAX_STREAM_FEATURES = 4_000
MAX_POSTERIOR_ENTRIES, MAX_SITE_WORK = 5e7, 2e10
MAX_CLASSES_WORK = 1e12  # multiply-adds in a sweep; a node costs about a thousand
MAX_EXPECTED_EFFECTS, MAX_DRAWN_ENTRIES = 500, 1e8


def can_factorise(n_rows: int, n_features: int, is_sparse: bool) -> bool:
    limit = MAX_SPARSE_ORDER if is_sparse else MAX_DENSE_ORDER
    return min(n_rows, n_features) <= limit


def check_posterior_size(n_rows: int, n_features: int, is_gaussian: bool) -> None:
    rank = min(n_rows, n_features)
    if n_features * rank > MAX_POSTERIOR_ENTRIES or (
        not is_gaussian and n_features * rank**2 > MAX_SITE_WORK
    ):
        raise ValueError(
            f"The posterior is too large for n={n_rows} and p={n_features}: "
            f"p * min(n, p) may be at most {MAX_POSTERIOR_ENTRIES:g} and, with an L1 "
            f"prior or bounds, p * min(n, p)² at most {MAX_SITE_WORK:g}. Use fewer "
            "features, or compute_posterior=False and criterion='cv'."
        )


def check_covariance_size(n_covered: int, n_coefs: int) -> None:
    if n_coefs > max(n_covered, MAX_DENSE_ORDER):
        raise ValueError(
            f"prior_covariance allows at most {MAX_DENSE_ORDER:,} coefficients in all, "
            f"as it makes X dense; got {n_coefs:,}. Use fewer features."
        )


def check_quadrature_size(
    n_rows: int, n_classes: int, n_nodes: int, n_coefs: int
) -> None:
    rank = min(n_rows * n_classes, n_coefs)
    if n_rows * n_classes * (n_nodes * 1e3 + n_coefs * rank) > MAX_CLASSES_WORK:
        raise ValueError(
            f"The posterior of {n_classes} classes is too large for n={n_rows} and "
            f"p={n_coefs // n_classes}. Use fewer rows, classes or features, or "
            "compute_posterior=False and criterion='cv'."
        )


def check_sampler_size(n_rows: int, n_features: int, n_draws: int) -> None:
    rank = min(n_rows, n_features)
    if (
        n_features * rank > MAX_POSTERIOR_ENTRIES
        or n_features * n_draws > MAX_DRAWN_ENTRIES
    ):
        raise ValueError(
            f"The posterior is too large for n={n_rows} and p={n_features}: "
            f"p * min(n, p) may be at most {MAX_POSTERIOR_ENTRIES:g}, and p * n_draws "
            f"at most {MAX_DRAWN_ENTRIES:g}. Use fewer features or draws, or MAPLasso."
        )


def check_stream_size(n_features: int, n_targets: int) -> None:
    extra_targets = max(n_targets - MAX_STREAM_FEATURES // 4, 0)
    if n_features + extra_targets > MAX_STREAM_FEATURES:
        raise ValueError(
            "partial_fit and Dask keep p by p moments, for at most "
            f"{MAX_STREAM_FEATURES} features; got {n_features} features and "
            f"{n_targets} targets. Fit wider data in memory."
        )
