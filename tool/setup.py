"""Builds the profiler, if there is a compiler. Comparing needs no native code."""

from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup

setup(
    packages=find_namespace_packages(include=["kernelwatch", "kernelwatch.*"], exclude=["*.__pycache__"]),
    exclude_package_data={"": ["*.cpp", "*.h"]},
    ext_modules=[
        Extension(
            "kernelwatch._probes",
            sorted(map(str, Path("kernelwatch/measure/profiles").glob("*.cpp"))),
            include_dirs=["."],
            extra_compile_args=["-std=c++17", "-O2", "-g0", "-fvisibility=hidden", "-fno-strict-aliasing"],
            extra_link_args=["-pthread"],
            language="c++",
            optional=True,
        )
    ],
)
