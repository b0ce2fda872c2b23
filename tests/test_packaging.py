"""A wheel, a source folder and a git URL install, and work outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.data import ROOT

USE = """
import sys, warnings, kerastok
assert kerastok.__file__.startswith(sys.argv[1]), kerastok.__file__
vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "tea", "##pot"]
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    layers = [kerastok.BertTokenizer(vocabulary, lowercase=True) for _ in range(2)]
print(layers[0].engine, layers[0](["Téapot"]).to_list())
print(sum("portable engine" in str(warning.message) for warning in caught), "notices")
"""


@pytest.fixture
def source(tmp_path):
    """What a user's clone holds: no built kernel."""
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "kerastok", folder / "kerastok", ignore=shutil.ignore_patterns("*.so"))
    for name in ["setup.cfg", "setup.py", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, folder)
    return folder


def pip(*arguments, **environment):
    command = [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-cache-dir"]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


def install_and_use(requirement, folder, **environment):
    target = str(folder / "installed")
    pip("install", "--target", target, requirement, **environment)
    return subprocess.check_output(
        [sys.executable, "-c", USE, target],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": target},
        text=True,
    ).splitlines()


@pytest.mark.slow
def test_a_wheel_holds_the_kernel_for_every_python(source, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("kerastok-*-abi3-*.whl")
    assert install_and_use(wheel, tmp_path) == ["native [[2, 4, 5, 3]]", "0 notices"]


@pytest.mark.thorough
def test_without_a_compiler_the_portable_engine_serves_and_says_so_once(source, tmp_path):
    printed = install_and_use(source, tmp_path, CC="no-such-compiler", CXX="no-such-compiler")
    assert printed == ["portable [[2, 4, 5, 3]]", "1 notices"]


@pytest.mark.slow
def test_a_git_url_builds_the_kernel(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    printed = install_and_use(f"git+{ROOT.as_uri()}", tmp_path)
    assert printed == ["native [[2, 4, 5, 3]]", "0 notices"]
