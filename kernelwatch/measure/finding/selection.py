"""Which cases `-b` picks, and which modules need not be imported to find them."""

import ast
import pkgutil
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import UsageError

# Letters and dots that every match begins with: up to the last that no quantifier makes optional.
_LITERAL_START = re.compile(r"(\^?)((?:(?:\w|\\\.|\.)(?![*?{]))*)")
_OWN_NAME = re.compile(r"\bbenchmark_name\b")
_MAKES_NAMES = re.compile(
    r"param|benchmark_name|setattr|globals|locals|vars|exec|eval|__dict__|__name__|type\("
)


class Selection:
    """Patterns as asv's `-b` takes them, or whole names. With neither, everything is picked."""

    def __init__(self, patterns: Sequence[str] | None = None, names: set[str] | None = None) -> None:
        try:
            self._patterns = [re.compile(pattern) for pattern in patterns or ()]
        except re.error as error:
            raise UsageError(f"-b {error.pattern!r} is not a regular expression: {error}") from None
        self._names = names
        self._starts = {name.partition("(")[0] for name in names or ()}

    @property
    def is_everything(self) -> bool:
        return self._names is None and not self._patterns

    def picks(self, name: str) -> bool:
        if self._names is not None:
            return name in self._names
        return not self._patterns or any(pattern.search(name) for pattern in self._patterns)

    def __str__(self) -> str:
        return " or ".join(pattern.pattern for pattern in self._patterns)

    def modules_in(self, folder: Path) -> list[str]:
        """The suite's modules that may hold a picked case. The suite's own package is called ""."""
        sources = {name: _text(path) for name, path in _modules(folder, "")}
        if any(map(_OWN_NAME.search, sources.values())):  # any module may use any name
            return list(sources)
        return [name for name in sources if not name or self._may_hold(name, sources)]

    def _may_hold(self, module: str, sources: dict[str, str]) -> bool:
        if self._names is not None:
            return any(name.startswith(f"{module}.") for name in self._starts)
        if not self._patterns:
            return True
        if (names := _plain_names(sources[module])) is not None:
            return any(self.picks(f"{module}.{name}") for name in names) or self.picks(module)
        return any(_may_match(pattern.pattern, module, sources) for pattern in self._patterns)


def _modules(folder: Path, package: str) -> Iterator[tuple[str, Path]]:
    yield package, folder / "__init__.py"
    for found in pkgutil.iter_modules([str(folder)]):
        name = f"{package}.{found.name}".lstrip(".")
        yield from (
            _modules(folder / found.name, name) if found.ispkg else [(name, folder / f"{found.name}.py")]
        )


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else "exec"  # compiled: it may hold anything


def _may_match(pattern: str, module: str, sources: dict[str, str]) -> bool:
    outermost = re.sub(r"\\.|\[[^]]*]", "", pattern)
    while (flatter := re.sub(r"\([^()]*\)", "", outermost)) != outermost:
        outermost = flatter
    start = _LITERAL_START.match(pattern)
    if "|" in outermost or not start:
        return True
    is_anchored, literal = start[1], start[2].replace("\\", "")
    if is_anchored:
        return all(wanted in (letter, ".") for wanted, letter in zip(literal, f"{module}.", strict=False))
    # "module.Class" could also stand inside a parameter, but is not meant so.
    for named, source in sources.items():
        member = literal.removeprefix(f"{named}.").partition(".")[0]
        names_a_member = named and member and literal.startswith(f"{named}.")
        if names_a_member and re.search(rf"(class|def) {member}\b", source):
            return named in module
    return True


def _plain_names(source: str) -> list[str] | None:
    """All that could be a benchmark, in a module with no parameters and everything in plain sight."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    if _MAKES_NAMES.search(source):
        return None
    names = []
    for node in tree.body:
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        if isinstance(node, ast.ClassDef) and (node.bases or node.keywords or node.decorator_list):
            return None
        if not all(map(_is_plain, members)):
            return None
        owner = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
        names += [
            owner + each.name for each in members if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
    return names


def _is_plain(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return not node.decorator_list
        case ast.ImportFrom(module=str(module), level=0):
            return module.partition(".")[0] in sys.stdlib_module_names
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            return not any(isinstance(each, ast.Name | ast.Lambda) for each in ast.walk(value or node))
    return isinstance(node, ast.Import | ast.Expr | ast.Pass)
