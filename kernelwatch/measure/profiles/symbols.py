"""The names of native functions, from a library's symbol table."""

import ctypes
import functools
import os
import re

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from .recording import native_library

# pyelftools would take many seconds to parse the symbols of a large library one by one.
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("start", "<u8"), ("size", "<u8")]
)
_FUNCTION = 2
_MOST_NAME_BYTES = 1 << 14

_NOISE = re.compile(r"\(anonymous namespace\)::|\[abi:\w+]|(?<=})::operator\(\)|(?<=\)) const( &+)?")
_TOKEN = re.compile(r"operator(?:\(\)|\[]|[-+*/%^&|~!=<>,]+ ?| [\w ]+)|\w+|.")
_MANGLED_PART = re.compile(r"Ul|[ST][\dA-Z]?_|L[a-z]n?\d+E|(\d+)")  # the last is a name's length
_CLOSERS = {"(": ")", "<": ">", "{": "}", "[": "]"}
_CYTHON_KIND = r"(?:__pyx_fuse_[\d_]+?)?__pyx_(f|pf|pw|gb)_"
_LAMBDA = "{lambda}"


class SymbolTable:
    """Static functions too, unless the library is stripped. One that cannot be read names nothing."""

    def __init__(self, path: str) -> None:
        self._module = os.path.basename(path).partition(".")[0]
        self._segments: list[tuple[int, int, int]] = []
        self._symbols, self._names = np.empty(0, _SYMBOL), b""
        try:
            with open(path, "rb") as file:
                self._read(ELFFile(file))
        except (OSError, ELFError, ValueError):
            pass
        self._starts = np.ascontiguousarray(self._symbols["start"])

    def _read(self, elf: ELFFile) -> None:
        loaded = elf.iter_segments("PT_LOAD")
        self._segments = [(each["p_offset"], each["p_filesz"], each["p_vaddr"]) for each in loaded]
        if table := elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym"):
            self._names = elf.get_section(table["sh_link"]).data()
            symbols = np.frombuffer(table.data(), _SYMBOL)
            symbols = symbols[(symbols["info"] & 15 == _FUNCTION) & (symbols["size"] > 0)]
            self._symbols = symbols[np.argsort(symbols["start"], kind="stable")]

    def name_at(self, offset: int) -> str:
        """Of the function at this offset in the file, or "" if it has none."""
        for start, size, base in self._segments:
            address = offset - start + base
            if start <= offset < start + size and (
                after := self._starts.searchsorted(np.uint64(address), "right")
            ):
                name, *_, first, length = self._symbols[after - 1].item()
                if address < first + length:
                    return as_in_cython(
                        readable(self._names[name : self._names.find(b"\0", name)]), self._module
                    )
        return ""


@functools.lru_cache(4096)
def readable(symbol: bytes) -> str:
    """The compiler's copies and parts of a function, such as `f.cold`, all get its name."""
    symbol = re.sub(rb"(?<=.)(\.[a-z_]+|\.\d+)*(@.*)?$", b"", symbol)
    if not symbol.startswith(b"_Z"):
        return symbol.decode(errors="replace")
    name = ctypes.create_string_buffer(_MOST_NAME_BYTES)
    native_library().demangle(symbol, name, ctypes.c_size_t(len(name)))
    text = name.value.decode(errors="replace")
    return _leading_names(text) if name.value == symbol else shortened(text)


def as_in_cython(name: str, module: str) -> str:
    """Each scope in its name comes after its length. A `def` has a number before its name too."""
    if not (found := re.fullmatch(rf"{_CYTHON_KIND}\w*?{len(module)}{re.escape(module)}_(\w+)", name)):
        return name
    scopes, rest = [], found[2]
    while (length := re.match(r"\d+", rest)) and rest.startswith("_", end := length.end() + int(length[0])):
        if found[1] == "pw" and not re.match(r"\d", rest[end + 1 :]):
            break  # that was the number
        scopes.append(rest[length.end() : end])
        rest = rest[end + 1 :]
    return ".".join([*scopes, re.sub(r"^\d+", "", rest)])


def _leading_names(symbol: str) -> str:
    """The demangler gives up on some nests of lambdas, whose names up to the first still say whose it is."""
    names, at = [], 0
    while (found := _MANGLED_PART.search(symbol, at)) and found[0] != "Ul":
        at = found.end() + int(found[1] or 0)
        names.append(symbol[found.end() : at])
    names = [name for name in names if name and not name.startswith("_GLOBAL__N")]
    return "::".join([*names, _LAMBDA] if found else names) or symbol


def shortened(name: str) -> str:
    """Without types, which differ between builds of one function, nor Rust's hash.

    A template keeps a lambda that it was given, whose code the compiler has most likely put inside it.
    """
    tokens = iter(_TOKEN.findall(_NOISE.sub("", re.sub(r"::h[0-9a-f]{16}$", "", name))))

    def names_until(closer: str) -> list[str]:
        names = [""]
        for token in tokens:
            if token == closer:
                break
            if token in _CLOSERS:
                inner = names_until(_CLOSERS[token])
                lambdas = [each for each in inner if _LAMBDA in each]
                if token == "{" and inner[0].startswith("lambda"):
                    names[-1] += _LAMBDA
                elif token == "<" and lambdas:
                    names[-1] += f"<{lambdas[0]}>"
            elif token in " ,*&":
                names.append("")
            elif token != "const":
                names[-1] += token.strip()
        return [each for each in names if each] or [""]

    return names_until("")[-1] or name
