"""The shape of the package: its layers, its imports and its docstrings."""

import ast
import inspect
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from numpydoc.docscrape import NumpyDocString

import sklearn_regpriors

from .helpers import PACKAGE, each_class, make_data

LAYERS = [
    "_accuracy",
    "_limits",
    "_speed",
    "_threads",
    "_compile",
    "_linalg",
    "_data",
    "_inputs",
    "_solvers",
    "_priors",
    "_likelihoods",
    "_sampler",
    "_inference",
    "_model",
    "_search",
    "_estimators",
    "_plot",
]
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
PUBLIC = {
    "CoefficientDisplay",
    "CoverageDisplay",
    "IncrementalMAPRegressor",
    "MAPLasso",
    "MAPLogisticElasticNet",
    "MAPLogisticLasso",
    "MAPLogisticRidge",
    "MAPRidge",
    "PathDisplay",
    "Posterior",
    "SearchDisplay",
    "SoftThresholdElasticNet",
    "SpikeAndSlabRegressor",
    "Quantile",
    "StudentT",
    "Tweedie",
    "from_glmnet",
    "from_penalties",
    "from_sklearn",
    "map_path",
    "soft_threshold",
}


def imports(module):
    """Each name that the module imports, as a list of its dotted parts."""
    package = ".".join([PACKAGE.name, *module.parent.parts])
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*source.split("."), alias.name] for alias in node.names)


def public_callables():
    for name in sorted(PUBLIC & set(dir(sklearn_regpriors))):
        item = getattr(sklearn_regpriors, name)
        if name != "Posterior":  # users never construct one
            yield pytest.param(item, id=name)
        for attribute, method in inspect.getmembers(item, callable):
            ours = (getattr(method, "__module__", "") or "").startswith(PACKAGE.name)
            if ours and not attribute.startswith("_"):
                yield pytest.param(method, id=f"{name}.{attribute}")


def documented(item, section):
    entries = NumpyDocString(inspect.getdoc(item))[section]
    return [name.strip(" *") for entry in entries for name in entry.name.split(",")]


def test_each_layer_imports_only_from_earlier_ones():
    for module in MODULES:
        layer = module.parts[0].removesuffix(".py")
        if layer != "__init__":
            allowed = LAYERS[: LAYERS.index(layer) + 1]
            used = {parts[1] for parts in imports(module) if parts[0] == PACKAGE.name}
            assert used <= set(allowed), module


def test_nothing_private_is_imported_from_scikit_learn():
    private = [
        (str(module), ".".join(parts))
        for module in MODULES
        for parts in imports(module)
        if parts[0] == "sklearn" and any(part.startswith("_") for part in parts)
    ]
    assert not private


def test_no_module_is_part_of_an_import_cycle():
    def dotted(module):
        parts = PACKAGE.name, *module.with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    def source(parts):
        return next(filter(known.__contains__, (".".join(parts), ".".join(parts[:-1]))))

    known = set(map(dotted, MODULES))
    graph = {
        dotted(module): {source(p) for p in imports(module) if p[0] == PACKAGE.name}
        for module in MODULES
    }
    assert set(TopologicalSorter(graph).static_order()) == known


def test_public_names_are_at_the_top_level():
    assert set(sklearn_regpriors.__all__) >= PUBLIC
    assert (PACKAGE / "py.typed").exists()


@pytest.mark.parametrize("item", list(public_callables()))
def test_docstrings_list_the_parameters_of_the_signature(item):
    parameters = [name for name in inspect.signature(item).parameters if name != "self"]
    assert inspect.getdoc(item)
    assert documented(item, "Parameters") == parameters


@each_class
def test_docstrings_list_the_fitted_attributes(cls):
    fitted = cls(compute_posterior=True).fit(*make_data())
    attributes = {name for name in vars(fitted) if name[0] != "_" and name[-1] == "_"}
    assert attributes <= set(documented(cls, "Attributes"))
