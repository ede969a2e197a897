"""Benchmarks, each run from the repository's root as ``python -m benchmarks.<name>``.

``speed``
    Fits, paths and searches beside the fastest peer.
``interfaces``
    Every other call beside its nearest in scikit-learn, and start-up.
``quality``
    Test error at the defaults, and the coverage of prediction intervals.
``calibration``
    The coverage of every kind of interval, in simulations.
``quality_glm``, ``calibration_glm``
    The same two for classes, counts and amounts.
``robust``
    Median and Student's t fits beside their peers, and on held-out rows.
``passes``
    The passes and memory of a Poisson lasso through Dask.
``selection``
    The spike and slab beside susieR and the lasso.
``scale``
    Streams, Dask and memory.
"""
