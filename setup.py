"""Builds the C++ kernel. The metadata is in setup.cfg."""

from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

SOURCES = "kerastok/kernel/src"
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-pthread"]


def library(name: str, sources: list[str], libraries: list[str]) -> Extension:
    return Extension(
        f"kerastok.kernel.{name}",
        [f"{SOURCES}/{source}" for source in sources],
        depends=sorted(glob(f"{SOURCES}/**/*.h", recursive=True)),
        libraries=libraries,
        language="c++",
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
        py_limited_api=True,  # so that one wheel serves every version
        optional=True,  # with no compiler, the portable engine serves
    )


class BuildPy(build_py):
    """Has Python import keras_hub_import.py as it starts, without the rest of the package."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            name = "_kerastok_keras_hub_import"
            self.copy_file("kerastok/keras_hub_import.py", f"{self.build_lib}/{name}.py")
            Path(self.build_lib, f"{name}.pth").write_text(f"import {name}\n")


setup(
    cmdclass={"build_py": BuildPy},
    ext_modules=[
        library("_kernel", ["api.cc", "python.cc"], []),
        library("_ops", ["ops.cc"], ["dl"]),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
