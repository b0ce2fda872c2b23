"""Imports point one way, as docs/architecture.md says."""

import ast
import subprocess
import sys

import pytest

from tests.data import ROOT

# A part may import those before it. Names on one line are of one rank.
ORDER = """
errors limits registration keras_hub_import
definition
compile
formats
kernel
graph
core
layers
export
dataset
cli
__init__ __main__
"""
RANKS = {name: rank for rank, line in enumerate(ORDER.splitlines()) for name in line.split()}
WITHOUT_TENSORFLOW = [
    "formats",
    "compile",
    "kernel",
    "core.codec",
    "core.learn",
    "dataset",
    "cli",
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "kerastok")


@pytest.mark.parametrize("part", RANKS)
def test_a_part_imports_only_earlier_ones(part):
    package = ROOT / "kerastok"
    for path in [*package.glob(f"{part}.py"), *package.glob(f"{part}/**/*.py")]:
        later = {name for name in imported_parts(path) if RANKS[name] >= RANKS[part]} - {part}
        assert not later, path


def test_every_part_has_a_rank():
    paths = (ROOT / "kerastok").rglob("*.py")
    assert {path.relative_to(ROOT).parts[1].removesuffix(".py") for path in paths} == set(RANKS)


def test_reading_files_and_the_command_load_no_tensorflow():
    imports = "; ".join(f"import kerastok.{part}" for part in WITHOUT_TENSORFLOW)
    check = "import sys; print(sorted({'tensorflow', 'keras'} & set(sys.modules)))"
    printed = subprocess.check_output([sys.executable, "-c", f"{imports}; {check}"], text=True)
    assert printed.strip() == "[]"
