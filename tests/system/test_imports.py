import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

import specinit
from support import run_python

# A module may import from its own layer's package, and from any layer before it.
LAYERS = [
    {"_native", "_tuning"},
    {"_base"},
    {"linalg"},
    {"quadrature", "operators", "metrics"},
    {"models"},
    {"preprocess", "sampling"},
    {"spectral", "theory"},
    {"recovery", "simulation"},
    {"plot", "config"},
]


def test_imports_run_one_way():
    root = Path(specinit.__file__).parent
    level = {name: depth for depth, names in enumerate(LAYERS) for name in names}
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        parts = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                targets = (
                    [node.module.split(".")[0]] if node.module else [a.name for a in node.names]
                )
                for target in set(targets) - {"__version__"}:
                    assert level[target] < level[parts[0]], f"{path} imports {target}"


def test_no_import_goes_round_in_a_circle():
    """Imports inside functions count too, apart from the one by which a model fits its norm."""
    root, graph = Path(specinit.__file__).parent, {}
    for path in root.rglob("*.py"):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        graph[module] = {
            importlib.util.resolve_name("." * node.level + node.module, module.rpartition(".")[0])
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom) and node.level and node.module
        }
    graph["specinit.models.base"].remove("specinit.models.norms")
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 80


def test_private_members_are_used_only_in_their_own_module():
    for path in Path(specinit.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        members = [node for node in nodes if isinstance(node, ast.Attribute)]
        own = {node.attr for node in members if getattr(node.value, "id", "") == "self"}
        own |= {"_replace", "_getframe"}  # the standard library's
        used = {node.attr for node in members} | {
            name.name for node in nodes if isinstance(node, ast.ImportFrom) for name in node.names
        }
        private = {name for name in used if re.match("_[^_]", name)}
        assert private <= own | {"_native", "_tuning", "_core"}, path


def test_importing_loads_only_numpy():
    script = """
    import sys, numpy
    before = set(sys.modules)
    import specinit
    new = set(sys.modules) - before
    print(*(name for name in new if name.split(".")[0] not in sys.stdlib_module_names))
    """
    loaded = run_python(script).split()
    assert {name.split(".")[0] for name in loaded} <= {"specinit", "numpy"}
    assert not [name for name in loaded if name.endswith(("theory", "recovery", "simulation"))]


def test_every_public_name_resolves():
    assert all(getattr(specinit, name) for name in specinit.__all__)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("module", "work"),
    [
        ("sklearn.cluster", "sklearn.cluster.KMeans(2, n_init=1).fit(A)"),
        ("torch", "torch.from_numpy(A).exp().sum()"),
    ],
)
def test_beside_other_openmp_libraries(module, work, first):
    if not importlib.util.find_spec(module.split(".")[0]):
        pytest.skip(f"{module} is not installed")
    imports = [f"import {module}", "import specinit as si"][:: 1 if first else -1]
    script = f"""
    {"; ".join(imports)}
    A, y, x = si.sample(si.models.PhaseRetrieval(), 300, 3000, seed=0)
    {work}
    print(si.distance(si.phase_retrieval(A, y).x, x))
    {work}
    """
    assert float(run_python(script)) < 1e-6
