"""help() on each public name is a manual."""

import dataclasses
import doctest
import importlib
import inspect
import re

import matplotlib.pyplot as plt
import pytest

import specinit as si

MODULES = [
    importlib.import_module(f"specinit{name}")
    for name in ("", ".models", ".preprocess", ".theory", ".plot")
]
NAMES = {name: getattr(module, name) for module in MODULES for name in module.__all__}
PUBLIC = {name: value for name, value in NAMES.items() if not inspect.ismodule(value)}
# Methods that users call. The rest of an operator is for solvers, and a model's is as in Model.
METHODS = {
    f"{kind.__name__}.{name}": method
    for kind in (si.Accumulator, si.LowRank, si.Simulation, si.models.Model, si.theory.Asymptotics)
    for name, method in vars(kind).items()
    if inspect.isfunction(method) and not name.startswith("_")
}
EVERYTHING = PUBLIC | METHODS
every_name = pytest.mark.parametrize("value", EVERYTHING.values(), ids=EVERYTHING)


def listed(value, section):
    """The names that head the entries of a section."""
    found = re.search(rf"^{section}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(value), re.S | re.M)
    heads = re.findall(r"^(\w[^:\n]*)", found[1], re.M) if found else []
    return [name.strip() for head in heads for name in head.split(",")]


@every_name
def test_parameters_results_and_fields_are_described(value):
    if isinstance(value, type) and issubclass(value, Warning):
        assert value.__doc__
        return
    signature = inspect.signature(value)
    parameters = set(signature.parameters) - {"self"}
    described = listed(value, "Parameters")
    if dataclasses.is_dataclass(value):
        described = described or listed(value, "Attributes")
    assert parameters == set(described)
    if inspect.isfunction(value) and signature.return_annotation not in (None, "None"):
        assert listed(value, "Returns")


@every_name
def test_types_are_shown_by_their_short_names(value):
    if not (isinstance(value, type) and issubclass(value, Warning)):
        assert not re.search(r"numpy\.(_|ndarray|dtype)|typing\.", str(inspect.signature(value)))


@every_name
def test_the_example_runs(value):
    (example,) = doctest.DocTestFinder(recurse=False).find(value, globs={})
    result = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert result.attempted > 1
    assert not result.failed
