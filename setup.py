"""Builds the C++ kernel. The metadata is in setup.cfg."""

from glob import glob

from setuptools import Extension, setup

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


setup(
    ext_modules=[library("_kernel", ["api.cc", "python.cc"], []), library("_ops", ["ops.cc"], ["dl"])],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
