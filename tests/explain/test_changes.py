"""From made-up samples to shares, and from made-up profiles to the functions that are listed."""

from pathlib import Path

import numpy as np
import pytest

from kernelwatch.measure.profiles.changes import MOST_DEPTH, MOST_STACKS, Timing, changes_in, stacks_in
from kernelwatch.measure.profiles.frames import Frame, Namer, Owner, Place
from kernelwatch.measure.profiles.goal import _seconds
from kernelwatch.measure.profiles.recording import Recording, Sample, State
from kernelwatch.measure.profiles.shares import Profile, share_out
from kernelwatch.measure.profiles.symbols import as_in_cython, readable, shortened
from kernelwatch.model import SIDES, Installation, Suite
from kernelwatch.verdict.turns import condense

SECONDS = np.array([40.0, 25, 15, 10, 5, 3, 2])


def timing(chance, seconds):
    """A process with a bias of its own in each function, and 500 ticks."""
    seconds = seconds * chance.lognormal(0, 0.02, len(seconds))
    ticks = chance.multinomial(500, seconds / seconds.sum())
    return Timing(Profile({(Frame(f"f{at}"),): count for at, count in enumerate(ticks)}), seconds.sum())


def listed(chance, head, rounds):
    pairs = [(timing(chance, SECONDS), timing(chance, head)) for _ in range(rounds)]
    return [function.name for function in changes_in(pairs)]


@pytest.mark.parametrize("rounds", [1, 3, 10])
def test_noise_is_not_listed(rounds):
    chance = np.random.default_rng(rounds)
    assert sum(bool(listed(chance, SECONDS, rounds)) for _ in range(100)) <= 3


def test_only_the_changed_functions_are_listed_and_growth_comes_first():
    chance, head = np.random.default_rng(0), SECONDS + np.array([0, -12, 0, 0, 15, 0, 0])
    assert sum(listed(chance, head, 6) == ["f4", "f1"] for _ in range(50)) >= 47


@pytest.mark.parametrize("slower", [0, 1])
def test_a_delay_of_the_shorter_call_leaves_the_longer_ones_time_alone(slower):
    short, long = [[3.9], [2.2]], [[20.2], [20.2]]
    turns = (short, long) if slower else (long, short)
    samples = {side: condense(own, long) for side, own in zip(SIDES, turns, strict=True)}
    seconds = _seconds(samples, has_rare_cost=False)
    assert seconds[slower] == pytest.approx(20.2)
    assert seconds[1 - slower] == pytest.approx(3.9)


def test_stacks_are_bounded_and_still_add_up():
    ticks = {
        tuple(Frame(f"f{at % (depth + 2)}") for depth in range(at % 90 + 1)): 1.0 + at for at in range(3000)
    }
    stacks = stacks_in([(Timing(Profile(ticks), 2.0), Timing(Profile(ticks), 3.0))])
    assert len(stacks) <= MOST_STACKS and max(len(stack.frames) for stack in stacks) <= MOST_DEPTH + 1
    assert sum(stack.head_seconds for stack in stacks) == pytest.approx(3.0, rel=1e-4)


def test_a_thread_that_is_just_waking_is_still_waiting():
    place = Place((), (Frame("nap"),), ("clock_nanosleep", "usleep"), False)
    ticks = share_out([Sample(True, 1, 1, 1, State.WORKING, 0)], [place])
    assert ticks == {(Frame("nap"), Frame("nap (waiting)")): 1}


def test_a_tick_goes_to_the_threads_that_work():
    names = "serial", "parallel", "barrier"
    places = [Place((), (Frame(name),), (), False) for name in names]
    serial, parallel, barrier = (0, State.WORKING), (1, State.WORKING), (2, State.SPINNING)
    moments = [(serial, barrier), (parallel, parallel), (barrier, parallel), (barrier, barrier)]
    samples = [
        Sample(thread == 0, tick, 1, 1, state, stack)
        for tick, threads in enumerate(moments)
        for thread, (stack, state) in enumerate(threads)
    ]
    samples.append(Sample(True, 13, 10, 2, State.WORKING, 0))  # it lost its core for eight ticks
    ticks = {tuple(f.name for f in stack): count for stack, count in share_out(samples, places).items()}
    assert ticks == {
        ("serial",): 3,
        ("parallel",): 0.5,
        ("(other threads)", "parallel"): 1.5,
        ("barrier", "barrier (waiting)"): 1,
    }


@pytest.mark.parametrize(
    ("full", "short"),
    [
        ("void a::(anonymous namespace)::f<float, 4>(float const*, long)", "a::f"),
        ("std::vector<int, std::allocator<int> > a::B<int>::get[abi:cxx11]() const", "a::B::get"),
        ("a::B::run(int) const::{lambda(long)#2}::operator()(long) const", "a::B::run::{lambda}"),
        (
            "void a::each<a::f(int)::{lambda(long)#1}>(long, a::f(int)::{lambda(long)#1})",
            "a::each<a::f::{lambda}>",
        ),
        ("bool a::operator< <int>(a::B<int> const&)", "a::operator<"),
        ("a::B::operator()(int) const", "a::B::operator()"),
        ("a::B::~B()", "a::B::~B"),
        ("operator new(unsigned long)", "operator new"),
        ("core::fmt::write::h0123456789abcdef", "core::fmt::write"),
    ],
)
def test_native_names_lose_their_types(full, short):
    assert shortened(full) == short


def test_the_compilers_copies_have_one_name():
    assert readable(b"_ZN1aL1fEl.constprop.0.isra.0") == readable(b"_ZN1aL1fEl.cold") == "a::f"
    assert readable(b"sum.part.0") == readable(b"sum@@V1") == "sum"


def test_a_symbol_that_the_demangler_refuses_still_names_its_owner():
    symbol = b"_ZZN1a3runIZNKS_12_GLOBAL__N_13SumILi16EE3addEvEUllE_S99_"
    assert readable(symbol) == "a::run::Sum::add::{lambda}"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("__pyx_f_4pack_6_quote_7_Quoter__write_char", "_Quoter._write_char"),
        ("__pyx_pf_4pack_6_quote_7_Quoter_2__call__", "_Quoter.__call__"),
        ("__pyx_pw_4pack_6_quote_3get_all", "get_all"),
        ("__pyx_fuse_1_0__pyx_f_6_quote_total", "total"),
        ("__pyx_f_5other_total", "__pyx_f_5other_total"),
    ],
)
def test_cythons_names_read_as_in_their_source(symbol, name):
    assert as_in_cython(symbol, "_quote") == name


@pytest.mark.parametrize(
    ("file", "shown", "owner"),
    [
        ("/p/.asv/env/builds/abc/site/pkg/a.py", "pkg/a.py", Owner.PROJECT),
        ("/p/.asv/env/builds/abc/site/pkg/b.py", "pkg/b.py", Owner.CHANGE),
        ("/p/.asv/env/builds/abc/site/dependency/a.py", "dependency/a.py", Owner.OTHER),
        ("/p/.asv/env/builds/abc/project/pkg/a.py", "project/pkg/a.py", Owner.PROJECT),
        ("/p/.asv/env/lib/other/a.py", "a.py", Owner.OTHER),
        ("/p/benchmarks/a.py", "benchmarks/a.py", Owner.SUITE),
        ("/home/someone/a.py", "a.py", Owner.OTHER),
    ],
)
def test_a_files_name_depends_on_no_build_or_machine(file, shown, owner):
    home, own = Path("/p/.asv/env/builds/abc"), frozenset(["site/pkg/a.py", "site/pkg/b.py"])
    suite = Suite(Path("/p/benchmarks"), Path("/p"), excluded=(Path("/p/.asv"),))
    recording = Recording([], [(1, "f.<locals>.<listcomp>", file, 1)], ["/", f"{home}/site"])
    namer = Namer(recording, suite, Installation(home, {}, (), "", "", own), {"site/pkg/b.py::f"})
    assert namer.place([], [1]).frames == (Frame("f", shown, owner),)
