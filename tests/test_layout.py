"""The structure of the package: its layers, the links between its notebooks, and its optional dependencies."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import polyrl

LAYERS = [
    "common",
    "algebra",
    "frontend",
    "circuits",
    "boards",
    "planning",
    "search",
    "benchmarks",
    "games",
    "nets",
    "learn",
    "arc",
    "training",
    "explore",
    "experiments",
    "cli",
]
STANDALONE_LAYERS = "planning", "nets"  # these import from `common` only
PACKAGE_DIRECTORY = Path(polyrl.__file__).parent
NOTEBOOK_DIRECTORY = Path(__file__).parent.parent / "nbs"
RELATIVE_LINK = re.compile(r"\]\(([^):#]+\.(?:ipynb|png))")


def find_imported_layers(module_path):
    "Return the layers that the module at `module_path` imports from."
    package = ".".join(module_path.relative_to(PACKAGE_DIRECTORY.parent).parts[:-1])
    modules = []
    for node in ast.walk(ast.parse(module_path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            modules.append(resolve_name("." * node.level + (node.module or ""), package))
        elif isinstance(node, ast.Import):
            modules.extend(alias.name for alias in node.names)
    return {module.split(".")[1] for module in modules if module.startswith("polyrl.")}


def test_imports_point_to_earlier_layers():
    assert {"algebra", "circuits"} <= find_imported_layers(PACKAGE_DIRECTORY / "search" / "solver.py")
    for path in PACKAGE_DIRECTORY.rglob("[!_]*.py"):
        layer = path.relative_to(PACKAGE_DIRECTORY).parts[0].removesuffix(".py")
        earlier_layers = ["common"] if layer in STANDALONE_LAYERS else LAYERS[: LAYERS.index(layer)]
        assert find_imported_layers(path) <= {*earlier_layers, layer}, path


def test_links_between_notebooks_resolve():
    links = [
        (path, link)
        for path in NOTEBOOK_DIRECTORY.glob("**/[!.]*.ipynb")
        for link in RELATIVE_LINK.findall(path.read_text("utf-8"))
    ]
    assert links
    assert [(path, link) for path, link in links if not (path.parent / link).is_file()] == []


@pytest.mark.parametrize(
    "library, code, extra",
    [
        ("torch", "import polyrl; polyrl.pretrained('split')", "learn"),
        ("torch", "from polyrl.cli import main; main(['evaluate', 'split'])", "learn"),
        ("gymnasium", "import polyrl.games.gym", "learn"),
        ("ipywidgets", "import polyrl; polyrl.explorer()", "notebook"),
    ],
)
def test_the_error_for_a_missing_library_names_its_extra(library, code, extra):
    script = f"import sys; sys.modules['{library}'] = None; {code}"  # None makes the import fail
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode != 0
    assert f'pip install ".[{extra}]"' in result.stderr.splitlines()[-1]
