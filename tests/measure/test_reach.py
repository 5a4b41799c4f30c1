"""A change must touch every case that it can affect, by whatever route.

All of these keep their value, so only the analysis can tell.
"""

import shutil
import subprocess

import pytest

from .suites import by_name, compare, write_suite

CHANGED = """
def changed():
    return {body}

def unchanged():
    return 2

def calls_it():
    return changed()

class Thing:
    def __len__(self):
        return {body}

    @property
    def size(self):
        return {body}

def outer():
    def inner():
        return {body}
    return inner

def generate():
    yield {body}

async def wait():
    return {body}

TABLE = {{"key": changed}}
"""
ROUTES = {
    "direct": "return code.changed()",
    "caller": "return code.calls_it()",
    "table": "return code.TABLE['key']()",
    "by_name": "return getattr(code, 'cha' + 'nged')()",
    "from_c": "return list(map(lambda f: f(), iter([code.changed])))[0]",
    "special": "return len(code.Thing())",
    "property": "return code.Thing().size",
    "closure": "return code.outer()()",
    "generator": "return next(code.generate())",
    "coroutine": "return asyncio.run(code.wait())",
    "thread": "return ThreadPoolExecutor().submit(code.changed).result()",
    "pickled": "return pickle.loads(pickle.dumps(code.changed))()",
    "source": "return bool(inspect.getsource(code.changed))",
    "bytecode": "return bool(code.changed.__code__.co_code)",
    "executed": "return bool(runpy.run_path(code.__file__))",
    "process": "return subprocess.call(['true'])",
    "system": "return os.system('true')",
    "constant": "import constant; return constant.N",
    "default": "import default; return default.function()",
    "decorator": "import decorated; return decorated.function()",
    "on_import": "import eager; return eager.N",
    "lazy": "return importlib.import_module('constant').N",
    "added": "return bool(importlib.util.find_spec('added')) * 0",
    "data": "return bool(open(os.path.join(HOME, 'tables', 'data.txt')).read())",
    "resource": "return bool(importlib.resources.files('tables').joinpath('data.txt').read_bytes())",
    "listing": "return bool(os.listdir(os.path.join(HOME, 'plugins')))",
    "probed": "return os.path.exists(os.path.join(HOME, 'plugins', 'extra.py')) * 0",
}
IMPORTS = """
import asyncio, importlib.resources, importlib.util, inspect, os, pickle, runpy, subprocess
from concurrent.futures import ThreadPoolExecutor
import library as code
HOME = os.path.dirname(code.__file__)

def track_untouched():
    return code.unchanged()

class Prepared:
    def setup(self):
        self.value = code.changed()

    def track_setup(self):
        return self.value

class Cached:
    def setup_cache(self):
        return code.changed()

    def track_cache(self, cache):
        return cache
"""


def files(body, extra):
    return {
        "library.py": CHANGED.format(body=body),
        "constant.py": f"N = {body}",
        "default.py": f"def function(n={body}): return n",
        "decorated.py": f"import functools\n@functools.lru_cache({body})\ndef function(): return 2",
        "eager.py": "import library\nN = library.changed()",
        "tables/__init__.py": "",
        "tables/data.txt": body,
        "plugins/__init__.py": "",
        **extra,
    }


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    source = IMPORTS + "".join(f"\ndef track_{name}():\n    {line}\n" for name, line in ROUTES.items())
    early = "import library\nN = library.changed()\ndef track_module(): return N"
    suite = write_suite(tmp_path_factory.mktemp("reach"), suite=source, early=early)
    return by_name(compare(suite, files("2", {}), files("1 + 1", {"added.py": "", "plugins/extra.py": ""})))


@pytest.mark.parametrize("route", [*ROUTES, "setup", "cache", "module"])
def test_a_case_that_meets_the_change_is_measured(found, route):
    assert (found[f"track_{route}"].verdict, found[f"track_{route}"].basis) == ("same", "measured")


def test_a_case_that_does_not_gets_one_look(found):
    untouched = found["track_untouched"]
    assert (untouched.verdict, untouched.basis, untouched.pairs) == ("same", "untouched", 1)
    assert untouched.reason == "the change does not reach it"


def test_the_look_overrules_the_analysis(tmp_path):
    """The sides differ here in what no analysis of their files can see."""
    source = (
        "import library\nfrom clock import *\ndef time_it(): spend(3 if '/head/' in library.__file__ else 1)"
    )
    comparison = compare(write_suite(tmp_path, suite=source), "def f(): return 1", "def f(): return 2")
    assert comparison.exit_code == 1


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_native_library_touches_the_cases_that_load_it_even_through_another(tmp_path):
    def library(name, source, *flags):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", name, "-L.", "-Wl,-rpath,$ORIGIN", *flags]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
        return (tmp_path / name).read_bytes()

    old, new = (library("libinner.so", f"int spare = {n}; int f(void) {{ return 2; }}") for n in (1, 2))
    common = {
        "library.py": "import ctypes\ndef load(so): return ctypes.CDLL(__file__.replace('library.py', so))",
        "libouter.so": library("libouter.so", "int f(void); int g(void) { return f(); }", "-linner"),
        "libother.so": library("libother.so", "int g(void) { return 2; }"),
    }
    source = "import library\ndef track_it(name): return library.load(f'lib{name}.so').g()\n"
    suite = write_suite(tmp_path, suite=source + "track_it.params = ['outer', 'other']")
    found = by_name(compare(suite, {**common, "libinner.so": old}, {**common, "libinner.so": new}))
    assert {name: each.basis for name, each in found.items()} == {"outer": "measured", "other": "untouched"}


def test_a_look_that_chance_has_spoilt_goes_on_without_another_import(tmp_path):
    source = """
    import itertools, time, library
    from clock import spend, timer
    calls = itertools.count()

    def time_it():
        time.sleep(0.5)
        spend(1.4 if next(calls) == 0 and "/head/" in library.__file__ else 1)
    """
    comparison = compare(
        write_suite(tmp_path, suite=source), "def f(): return 1", "def f(): return 2", budget=1
    )
    assert [(found.verdict, found.basis, found.pairs) for found in comparison.judgements] == [
        ("same", "untouched", 1)
    ]
