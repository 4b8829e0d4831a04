import ast
import importlib.util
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
