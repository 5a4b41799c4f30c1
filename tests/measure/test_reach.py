"""A change must touch every case that it can affect, by whatever route.

All of these keep their value, so only the analysis can tell.
"""

import shutil
import subprocess
import sys

import pytest

from kernelwatch.measure.changes.differences import Differences
from kernelwatch.measure.schedule.goals import Census, Values
from kernelwatch.measure.schedule.state import CaseState, Cost, Isolation, Seen
from kernelwatch.measure.schedule.verdicts import Verdicts
from kernelwatch.model import SIDES, Benchmark, Case

from ..verdict.made_up import measured
from .suites import build, by_name, compare, run, verdicts, write_suite

CHANGED = """
def changed():
    return {body}

def unchanged():
    return 2

def calls_it():
    return changed()

def may_call_it(is_due):
    return changed() if is_due else 2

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
    "nearby": "return code.may_call_it(False)",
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


def test_a_look_that_chance_has_spoilt_is_outvoted(tmp_path):
    source = """
    import itertools, time, library
    from clock import spend, timer
    calls = itertools.count()

    def time_it():
        time.sleep(0.11)
        spend(1.4 if next(calls) == 0 and "/head/" in library.__file__ else 1)
    """
    comparison = compare(write_suite(tmp_path, suite=source), "def f(): return 1", "def f(): return 2")
    assert [(found.verdict, found.basis) for found in comparison.judgements] == [("same", "untouched")]


RARE = """
import itertools, time
from clock import spend
calls = itertools.count(1)

def flush():
    spend({cost})

HOOKS = [flush]

def log(period):
    time.sleep(0.0002)  # so that each call is a sample of its own
    spend(1)
    if next(calls) % period == 0:
        {call}
"""


@pytest.mark.parametrize(("call", "period"), [("HOOKS[0]()", 500), ("flush()", 900)])
def test_a_cost_that_few_calls_pay_is_met_and_further_off_if_the_code_is_named(
    tmp_path, unhurried, call, period
):
    suite = write_suite(
        tmp_path, suite=f"import library\nfrom clock import *\ndef time_it(): library.log({period})"
    )
    base, head = (RARE.format(cost=cost, call=call) for cost in (0, period))
    (found,) = compare(suite, base, head, budget=570).judgements
    assert found.verdict == "slower" and found.ratio == pytest.approx(2, abs=0.35)


@pytest.mark.parametrize("folder", ["os.path.dirname(__file__)", "tempfile.gettempdir()"])
def test_a_table_that_an_earlier_process_left_touches_its_readers(tmp_path, folder):
    library = f"""
    import os, tempfile
    PATH = os.path.join({folder}, "table")

    def build():
        return str(BODY)

    def prepare():
        with open(PATH, "w") as file:
            file.write(build())
    """
    source = """
    import os, library

    class Each:
        params = range(2)

        def track_it(self, n):
            if not os.path.exists(library.PATH):
                library.prepare()
            return int(open(library.PATH).read())
    """
    base, head = (library.replace("BODY", body) for body in ("2", "1 + 1"))
    comparison = compare(write_suite(tmp_path, suite=source), base, head)
    assert [found.basis for found in comparison.judgements] == ["measured"] * 2


def test_no_case_inherits_what_another_has_set(tmp_path):
    source = """
    import library
    from clock import spend, timer
    setup_once, params = True, range(3)

    class Fast:
        def __init__(self):
            library.mode = "fast"

        def time_fast(self, n):
            spend(1)

    def time_default(n):
        spend(1 if library.mode == "fast" else library.cost())
    """
    base, head = (f"mode = 'default'\ndef cost(): return {n}" for n in (1, 3))
    comparison = compare(write_suite(tmp_path, suite=source), base, head)
    assert [found.verdict for found in comparison.judgements if "default" in found.name] == ["slower"] * 3


def test_a_compiler_gets_code_without_markers_and_what_they_still_break_runs_without_them(tmp_path):
    library = """
    import sys

    def compiled():
        return BODY

    assert not compiled.__code__.co_names

    def own_names():
        assert sys._getframe().f_code.co_names == ("sys", "_getframe", "f_code", "co_names")
        return BODY
    """
    source = """
    import library

    def track_compiled():
        return library.compiled()

    def track_frame():
        return library.own_names()

    class Cached:
        def setup_cache(self):
            return library.own_names()

        def track_cached(self, cache):
            return cache
    """
    base, head = (library.replace("BODY", body) for body in ("2", "1 + 1"))
    comparison = compare(write_suite(tmp_path, suite=source), base, head)
    assert [(found.verdict, found.basis) for found in comparison.judgements] == [("same", "measured")] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="hides /proc")
def test_a_system_without_proc_is_watched_as_far_as_it_can_be(tmp_path):
    hiding = """
    import os, sys
    os.access = lambda path, mode, access=os.access: not path.startswith("/proc") and access(path, mode)

    def hide(event, arguments):
        if event in ("open", "os.listdir") and str(arguments[0]).startswith("/proc/"):
            raise FileNotFoundError(arguments[0])

    sys.addaudithook(hide)
    """
    common = {"sitecustomize.py": hiding, "library.py": "", "native/__init__.py": ""}
    source = (
        "def track_it(name): return len(__import__(name).__name__)\ntrack_it.params = ['library', 'native']"
    )
    base, head = ({**common, "native/libcore.so": content} for content in (b"1", b"2"))
    found = by_name(compare(write_suite(tmp_path, suite=source), base, head))
    assert {name: (each.verdict, each.basis) for name, each in found.items()} == {
        "library": ("same", "untouched"),
        "native": ("same", "measured"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="names a thread through /proc")
def test_what_watching_itself_writes_and_starts_does_not_keep_the_sides_apart(tmp_path):
    """It forks to see whether the import's threads matter, and keeps the code that it has marked."""
    source = """
    import threading
    idle = threading.Thread(target=threading.Event().wait, daemon=True)
    idle.start()
    with open(f"/proc/self/task/{idle.native_id}/comm", "w") as name:
        name.write("jemalloc_bg_thd")

    def track_it():
        import library
        return 1
    """
    contenders = [build(tmp_path, side, f"def f(): return {side!r}") for side in SIDES]
    differences = Differences(*(each.installation for each in contenders))
    (state,) = run(
        write_suite(tmp_path, suite=source), contenders, Values(1, 0), differences=differences
    ).values()
    assert (state.needs.isolation, state.measurement.basis) == (Isolation.TOGETHER, "untouched")


@pytest.mark.parametrize(
    ("is_near", "call_seconds", "calls"), [(False, 2**-20, 2048), (True, 2**-10, 4096), (True, 2**-20, 2**18)]
)
def test_near_a_change_the_quicker_a_call_the_more_are_made(is_near, call_seconds, calls):
    measurement = measured([1] * 8, base=call_seconds)
    case = Case("case", Benchmark("case"), ())
    state = CaseState(
        measurement,
        dict.fromkeys(SIDES, case),
        seen=Seen(is_near_a_change=is_near),
        new_rounds=8,
        costs=(Cost(call=call_seconds),),
    )
    assert Verdicts(0.02, is_patient=False).assess(state, Census(1, 1, 570, True)).plan.calls == calls


def test_a_branch_on_a_changed_constant_is_waited_for(tmp_path, unhurried, monkeypatch):
    monkeypatch.setattr("kernelwatch.measure.schedule.verdicts.CALLS_NEAR_A_CHANGE", 30_000)  # at any speed
    library = """
    import itertools
    from clock import spend
    calls = itertools.count(1)
    PERIOD = {}

    def log():
        spend(1)
        if next(calls) % PERIOD == 0:
            spend(20_000)
    """
    suite = write_suite(tmp_path, suite="import library\nfrom clock import *\ndef time_it(): library.log()")
    comparison = compare(suite, library.format(10**12), library.format(20_000), budget=570)
    assert verdicts(comparison) == {"time_it": "slower"}
