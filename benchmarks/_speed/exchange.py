"""A problem as plain binary files, which Python and R can both read."""

import numpy as np
from scipy import sparse


def write_problem(folder, X, y, alphas):
    if sparse.issparse(X):
        layout, columns = X.format, X.tocsc()
        columns.data.tofile(folder / "X")
        columns.indices.astype(np.int32).tofile(folder / "indices")
        columns.indptr.astype(np.int32).tofile(folder / "indptr")
    else:
        layout = "F" if X.flags.f_contiguous else "C"
        X.ravel(order="F").tofile(folder / "X")
    y.tofile(folder / "y")
    alphas.tofile(folder / "alphas")
    (folder / "layout").write_text(layout + "\n")


def read_problem(folder):
    values, y, alphas = (np.fromfile(folder / name) for name in ("X", "y", "alphas"))
    layout = (folder / "layout").read_text().strip()
    if layout in ("C", "F"):
        X = np.asarray(values.reshape(len(y), -1, order="F"), order=layout)
    else:
        index = [np.fromfile(folder / name, np.int32) for name in ("indices", "indptr")]
        shape = len(y), len(index[1]) - 1
        X = sparse.csc_matrix((values, *index), shape=shape).asformat(layout)
    return X, y, alphas


def write_coefs(folder, coefs):
    (coefs.toarray() if sparse.issparse(coefs) else coefs).tofile(folder / "coefs")


def read_coefs(folder, shape):
    """Read the coefficients; those of a path that stopped early are zero."""
    values = np.fromfile(folder / "coefs")
    return np.pad(values, (0, np.prod(shape) - len(values))).reshape(shape)
