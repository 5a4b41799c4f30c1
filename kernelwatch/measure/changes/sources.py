"""Ties a commit's files to those that its build has installed."""

import functools
import os
import re
from collections import defaultdict

from ...file_kinds import is_beside_the_product, is_in_tests, is_metadata, is_named_as_test, is_prose
from ...model import CHECKOUT, Installation
from .differences import import_paths

IN_TREE = "working tree/"  # before a source that both sides have read from there
_OF_A_TEST = re.compile(rb"\b(pytest|unittest|def test_)")


@functools.lru_cache(8)
def copies_in(build: Installation) -> dict[str, list[str]]:
    """By source: the installed files that have its path within a package, or else its name and content."""
    by_ending, by_content, copies = defaultdict(list), defaultdict(list), defaultdict(list)
    for source in sorted(build.sources, key=lambda each: (is_beside_the_product(each), len(each))):
        parts = source.split("/")
        for first in range(len(parts)):
            by_ending["/".join(parts[first:])].append(source)
        by_content[parts[-1], build.sources[source]].append(source)
    for path in sorted(build.own_files):
        inner, digest = next(import_paths(path, build), ""), build.files[path]
        if is_metadata(path) or (not inner and path.startswith(f"{CHECKOUT}/")):
            continue
        placed = by_ending.get(inner, [])
        equal = [each for each in placed if build.sources[each] == digest]
        if found := equal or placed or by_content.get((os.path.basename(path), digest)):
            copies[found[0]].append(path)
    return dict(copies)


@functools.lru_cache(8)
def changed_sources(base: Installation, head: Installation) -> list[str]:
    """The head's files that differ from the base's, without docs, tests and CI files."""
    changed = (name for name, digest in head.sources.items() if base.sources.get(name) != digest)
    return sorted(name for name in changed if _is_of_the_product(name, head))


def _is_of_the_product(source: str, build: Installation) -> bool:
    """An installed `t_test.py` may be statistics."""
    if not (copies := copies_in(build).get(source)):
        return not is_beside_the_product(source)
    is_test = is_named_as_test(source) and _OF_A_TEST.search((build.home / copies[0]).read_bytes())
    return not (is_test or is_in_tests(source) or is_prose(source))
