"""Lists what a build was made from and has installed, so that two builds can be told apart file by file."""

import importlib.metadata
import io
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from packaging.utils import canonicalize_name

from ..digests import digest_of_bytes
from ..file_kinds import is_beside_the_product, is_library, is_metadata
from ..model import CHECKOUT


class Inventory(Struct):
    files: dict[str, str]  # a digest of each, by its path from the build's home
    own_files: list[str]  # those that belong to no other project's distribution
    import_roots: list[str]


def files_under(home: Path, *, besides: Collection[str] = ()) -> Iterator[Path]:
    for parent, folders, names in os.walk(home):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        left_out = {".git", ".hg", "__pycache__", *(besides if parent == str(home) else ())}
        folders[:] = sorted(set(folders) - left_out)
        yield from (Path(parent, name) for name in sorted({*names, *links} - left_out))


def digests_of_sources(checkout: Path) -> dict[str, str]:
    return {
        str(path.relative_to(checkout)): digest_of_bytes(_content(path, checkout))
        for path in files_under(checkout)
    }


def take_inventory(
    home: Path, installed: list[Path], sources: Iterable[str], own: Collection[str], *, runs_in_checkout: bool
) -> Inventory:
    """`own` names the project's distributions.

    An editable install, or a link, makes the whole checkout part of the build. A file that only names it, as
    a library does in its search path, brings in the sources: anything there may have been made from them.
    """
    checkout, files, is_named = home / CHECKOUT, {}, False
    for path in installed:
        name, content = str(path.relative_to(home)), _content(path, home)
        files[name] = _digest(content, home)
        if not is_metadata(name) and os.fsencode(checkout) in content + _destination(path):
            is_named = True
            runs_in_checkout |= path.is_symlink() or _is_pointer(path)
    roots = [str(path.relative_to(home)) for path in _package_folders(home)]
    more: Iterable[Path] = ()
    if runs_in_checkout:
        roots, more = [*roots, CHECKOUT, f"{CHECKOUT}/src"], files_under(checkout)
    elif is_named:
        more = (checkout / name for name in sources if not is_beside_the_product(name))
    files |= {str(path.relative_to(home)): _digest(_content(path, home), home) for path in more}
    records = (path for path in installed if path.match("*.dist-info/RECORD"))
    others = {
        os.path.relpath(str(file.locate()), home)
        for distribution in (importlib.metadata.PathDistribution(each.parent) for each in records)
        if canonicalize_name(distribution.name) not in own
        for file in distribution.files or ()
    }
    return Inventory(files, [name for name in files if name not in others], roots)


def distributions_in(home: Path) -> dict[str, importlib.metadata.Distribution]:
    found = importlib.metadata.distributions(path=list(map(str, _package_folders(home))))
    return {canonicalize_name(name): each for each in found if (name := each.name)}


def is_built_here(distribution: importlib.metadata.Distribution, home: Path) -> bool:
    """The name of a home is a digest, which no URL would hold by chance."""
    return home.name in (distribution.read_text("direct_url.json") or "")


def _package_folders(home: Path) -> list[Path]:
    """conda links `python3.1` to `python3.11`."""
    return [path for path in sorted(home.glob("lib/*/site-packages")) if not path.parent.is_symlink()]


def _is_pointer(path: Path) -> bool:
    is_finder = path.suffix == ".py" and "editable" in path.name
    return path.parent.name == "site-packages" and (is_finder or path.suffix in (".pth", ".egg-link"))


def _destination(path: Path) -> bytes:
    return os.fsencode(os.path.realpath(path)) if path.is_symlink() else b""


def _digest(content: bytes, home: Path) -> str:
    """Without the build's own path, which scripts and .pth files hold."""
    return digest_of_bytes(content.replace(os.fsencode(home), b""))


def _content(path: Path, home: Path) -> bytes:
    if not path.is_file():
        return os.fsencode(os.path.relpath(os.path.realpath(path), home))
    content = path.read_bytes()
    return _as_loaded(content) if is_library(path.name) and content.startswith(b"\x7fELF") else content


def _as_loaded(library: bytes) -> bytes:
    """Debugging information and the build id differ with the folder that a library was compiled in."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.constants import SH_FLAGS
    from elftools.elf.elffile import ELFFile

    try:
        sections = [
            library[each["sh_offset"] : each["sh_offset"] + each["sh_size"]]
            if each["sh_type"] != "SHT_NOBITS"
            else b"%d" % each["sh_size"]
            for each in ELFFile(io.BytesIO(library)).iter_sections()
            if each["sh_flags"] & SH_FLAGS.SHF_ALLOC and each.name != ".note.gnu.build-id"
        ]
    except ELFError:
        return library
    return b"".join(sections) or library
