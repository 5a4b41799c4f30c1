"""Ties a commit's files to those that its build has installed."""

import functools
import os
from collections import defaultdict

from ..file_kinds import is_beside_the_product, is_metadata, is_prose, is_test
from ..model import CHECKOUT, Installation
from .differences import import_paths


@functools.lru_cache(8)
def copies_in(build: Installation) -> dict[str, list[str]]:
    """By source: the installed files that have its path within a package, or else its name and content."""
    by_name, copies = defaultdict(list), defaultdict(list)
    for source in build.sources:
        by_name[os.path.basename(source)].append(source)
    for path in sorted(build.own_files):
        inner = next(import_paths(path, build), None)
        if is_metadata(path) or (inner is None and path.startswith(f"{CHECKOUT}/")):
            continue
        alike = by_name.get(os.path.basename(path), [])
        placed = [each for each in alike if f"/{each}".endswith(f"/{inner}")]
        equal = [each for each in placed or alike if build.sources[each] == build.files[path]]
        if found := equal or placed:
            copies[min(found, key=lambda each: (is_beside_the_product(each), len(each)))].append(path)
    return dict(copies)


def changed_sources(base: Installation, head: Installation) -> list[str]:
    """The head's files that differ from the base's, without docs, tests and CI files."""
    changed = (name for name, digest in head.sources.items() if base.sources.get(name) != digest)
    copies = copies_in(head)
    return sorted(
        name
        for name in changed
        if not (is_test(name) or is_prose(name) if name in copies else is_beside_the_product(name))
    )
