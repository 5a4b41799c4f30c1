"""TFRecord framing: a length, its checksum, the payload, and its checksum."""

import functools
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c

from .wire import MAX_MESSAGE_BYTES

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_HEADER_BYTES = _LENGTH.size + _CHECKSUM.size


def checksum(data: bytes) -> bytes:
    """CRC-32C, rotated and offset as TFRecord stores it."""
    crc = google_crc32c.value(data)
    return _CHECKSUM.pack((crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def frame(payload: bytes) -> bytes:
    return b"".join((_header(len(payload)), payload, checksum(payload)))


@functools.lru_cache(maxsize=256)
def _header(length: int) -> bytes:
    packed = _LENGTH.pack(length)
    return packed + checksum(packed)


def read_records(file: BinaryIO) -> Iterator[bytes]:
    """Each further payload that `file` has. A cut-off record is an EOFError, a corrupt one a ValueError."""
    unread = os.fstat(file.fileno()).st_size - file.tell()
    while unread > 0:
        if unread < _HEADER_BYTES:
            raise EOFError
        header = file.read(_LENGTH.size)
        if checksum(header) != file.read(_CHECKSUM.size):
            raise ValueError("its length fails its checksum")
        (length,) = _LENGTH.unpack(header)
        if length > MAX_MESSAGE_BYTES:
            raise ValueError(f"it claims {length:,} bytes, past protobuf's limit of 2 GiB")
        unread -= _HEADER_BYTES + length + _CHECKSUM.size
        if unread < 0:
            raise EOFError
        payload = file.read(length)
        if checksum(payload) != file.read(_CHECKSUM.size):
            raise ValueError("its content fails its checksum")
        yield payload
