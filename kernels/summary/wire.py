"""The few pieces of the protobuf wire format that summaries and events use."""

from collections.abc import Iterator

MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf parsers refuse anything longer

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_FIXED_WIDTHS = {FIXED64: 8, FIXED32: 4}


def key(number: int, wire_type: int) -> int:
    """The byte that starts a field numbered below 16."""
    return number << 3 | wire_type


class Event:
    WALL_TIME = key(1, FIXED64)
    STEP = key(2, VARINT)
    FILE_VERSION = key(3, DELIMITED)
    SUMMARY = key(5, DELIMITED)
    SOURCE_METADATA = key(10, DELIMITED)


class SourceMetadata:
    WRITER = key(1, DELIMITED)


class Summary:
    VALUE = key(1, DELIMITED)


class Value:
    TAG = key(1, DELIMITED)
    SIMPLE_VALUE = key(2, FIXED32)
    TENSOR = key(8, DELIMITED)
    METADATA = key(9, DELIMITED)


class SummaryMetadata:
    PLUGIN_DATA = key(1, DELIMITED)


class PluginData:
    PLUGIN_NAME = key(1, DELIMITED)


class Tensor:
    DTYPE = key(1, VARINT)
    CONTENT = key(4, DELIMITED)
    FLOAT_VALUES = key(5, DELIMITED)
    DOUBLE_VALUES = key(6, DELIMITED)


def varint(number: int) -> bytes:
    """`number`, which must not be negative, in groups of seven bits with the lowest first."""
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def delimited(field: int, content: bytes) -> bytes:
    return b"%c%b%b" % (field, varint(len(content)), content)


def value_prefix(tag: bytes) -> bytes:
    """One element of a Summary, up to the four bytes of its float32."""
    head = (delimited(Value.TAG, tag) if tag else b"") + bytes([Value.SIMPLE_VALUE])
    return bytes([Summary.VALUE]) + varint(len(head) + 4) + head


def check_summary_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise ValueError(
            f"the summary would take at least {size:,} bytes, past protobuf's limit of 2 GiB; "
            "encode fewer values in one call"
        )


def read_varint(data: bytes, position: int = 0) -> tuple[int, int]:
    """The number that starts at `position`, and the position after it."""
    number = 0
    for index, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    raise ValueError("a varint does not end")


def fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's key and the bytes of its content, in the order written."""
    position = 0
    while position < len(message):
        field, start = read_varint(message, position)
        wire_type = field & 7
        if wire_type == VARINT:
            _, position = read_varint(message, start)
        elif wire_type == DELIMITED:
            length, start = read_varint(message, start)
            position = start + length
        elif wire_type in _FIXED_WIDTHS:
            position = start + _FIXED_WIDTHS[wire_type]
        else:
            raise ValueError(f"field {field >> 3} has the unknown wire type {wire_type}")
        if position > len(message):
            raise ValueError(f"field {field >> 3} runs past the end of its message")
        yield field, message[start:position]
