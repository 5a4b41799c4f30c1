"""How benchmarks and cases are called on the pages, and their addresses."""

import ast
import functools
from collections.abc import Iterable, Mapping
from urllib.parse import urlencode

from ..model import Benchmark, Case


@functools.lru_cache(2**16)
def parameter_text(representation: str) -> str:
    """A parameter value for reading: asv stores its `repr`, which puts strings in quotes."""
    if representation[:1] in ("'", '"'):
        try:
            return str(ast.literal_eval(representation)) or representation
        except (ValueError, SyntaxError):
            pass  # an object whose own repr starts with a quote
    return representation


def family_of(benchmark: Benchmark) -> str:
    return benchmark.module or benchmark.name.partition(".")[0]


def benchmark_title(benchmark: Benchmark) -> str:
    if benchmark.module:  # a test, a statement or a command
        return benchmark.name.removeprefix(f"{benchmark.module}::")
    return benchmark.listing["pretty_name"] or benchmark.name.partition(".")[2] or benchmark.name


def axes_of(benchmark: Benchmark) -> list[str]:
    """asv lets two parameters share a name, or have none; a filter needs them apart."""
    names = [*benchmark.param_names, *["param"] * len(benchmark.params)][: len(benchmark.params)]
    return [f"{axis} {at + 1}" if names.count(axis) > 1 else axis for at, axis in enumerate(names)]


@functools.lru_cache(2**16)
def settings_of(case: Case) -> dict[str, str]:
    return dict(zip(axes_of(case.benchmark), map(parameter_text, case.values), strict=True))


def case_title(case: Case) -> str:
    title = benchmark_title(case.benchmark)
    return f"{title} ({case_label(case, settings_of(case))})" if case.values else title


def case_label(case: Case, axes: Iterable[str]) -> str:
    """The values on `axes`, with the parameter's name where a bare value would say nothing."""
    settings = settings_of(case)
    return ", ".join(
        f"{name}={settings[name]}" if _is_bare(settings[name]) else settings[name] for name in axes
    )


def _is_bare(text: str) -> bool:
    return text in ("True", "False", "None") or text.lstrip("-").replace(".", "").isdigit()


def varying_axes(cases: list[Case]) -> list[str]:
    """The parameters that tell `cases` apart."""
    values: dict[str, set[str]] = {}
    for case in cases:
        for name, text in settings_of(case).items():
            values.setdefault(name, set()).add(text)
    return [name for name, found in values.items() if len(found) > 1]


def case_link(case: Case, view: Mapping[str, str]) -> str:
    filters = {f"p-{name}": value for name, value in zip(settings_of(case), case.values, strict=True)}
    return benchmark_link(case.benchmark, {**filters, **view})


def benchmark_link(benchmark: Benchmark, view: Mapping[str, str]) -> str:
    return "case.html#" + urlencode({"benchmark": benchmark.name, **view})
