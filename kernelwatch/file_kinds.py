"""What a file is for, as far as its path tells. Paths are from the top of a repository or of a build."""

import re

_METADATA = re.compile(r".*\.(dist|egg)-info/(?!entry_points\.txt).*")
_LIBRARY = re.compile(r".*\.(so(\.[\d.]+)?|dylib)")
_COMPILED = re.compile(
    r".*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|cu|cuh|pyx|pxd|pxi|rs|go|zig|f|f77|f90|f95|pyf|s|asm|m|mm|i)"
    r"(\.(in|src|tp))?|.*\.py\.(in|src|tp)",
    re.IGNORECASE,
)
_PROSE = re.compile(r".*\.(md|rst)|(.*/)?(README|LICEN[CS]E|CHANGE(S|LOG)|AUTHORS|NOTICE)[^/.]*(\.txt)?")
_IN_TESTS = re.compile(r"(.*/)?((\w+[_-])?(tests|testsuite|unittests)/.*|conftest\.py)")
_NAMED_AS_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_tests?|tests)\.\w+")
_PINS = re.compile(
    r"(.*/)?([\w-]*(requirements|constraints)[\w-]*(/[\w-]+)?\.(txt|in)|[\w-]+\.lock|pylock.*\.toml)"
)
# Inside a package, a folder with one of these names may be the product itself.
_AROUND_THE_PRODUCT = re.compile(
    r"(.*/)?(test|testing|docs?|examples?|(\w+[_-])?bench(es|marks?|marking)?|ci|\.[^/]+)/.*"
    r"|(.*/)?(bench(mark)?_[^/]*|noxfile|toxfile|setup)\.py"
)
_VENDORED = re.compile(r"(.*/)?_?(vendor(ed)?|third_?party|3rdparty|extern(al)?s?|subprojects)/.*")


def is_metadata(path: str) -> bool:
    return bool(_METADATA.fullmatch(path))


def is_library(path: str) -> bool:
    return bool(_LIBRARY.fullmatch(path))


def is_module(path: str) -> bool:
    return path.endswith(".py") or is_library(path)


def is_compiled(path: str) -> bool:
    """Source that a build turns into something else."""
    return bool(_COMPILED.fullmatch(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.fullmatch(path))


def is_list_of_pins(path: str) -> bool:
    return bool(_PINS.fullmatch(path))


def is_in_tests(path: str) -> bool:
    return bool(_IN_TESTS.fullmatch(path))


def is_named_as_test(path: str) -> bool:
    return bool(_NAMED_AS_TEST.fullmatch(path))


def is_beside_the_product(path: str) -> bool:
    """Docs, tests and CI files. Too eager for a file that a build installs."""
    is_test = is_in_tests(path) or is_named_as_test(path)
    return is_prose(path) or is_test or bool(_AROUND_THE_PRODUCT.fullmatch(path))


def is_vendored(path: str) -> bool:
    return bool(_VENDORED.fullmatch(path))
