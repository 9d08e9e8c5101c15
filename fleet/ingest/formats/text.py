"""Turns bytes into text."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import IO, TextIO

from charset_normalizer import from_bytes

from fleet.errors import InputError, TooLargeError, quoted
from fleet.limits import MAX_LINE_LENGTH

SAMPLE_BYTES = 2**18


def decode(content: bytes) -> str:
    return content.decode(_encoding_of(content))


@contextmanager
def opened(stream: IO[bytes], encoding: str | None) -> Iterator[TextIO]:
    encoding = encoding or _encoding_of(_telling_sample(stream))
    stream.seek(0)
    try:
        characters = TextIOWrapper(stream, encoding, newline="")
    except (LookupError, ValueError):
        raise InputError(f"--encoding: {quoted(encoding)} is not known.") from None
    try:
        yield characters
    except UnicodeError:
        raise InputError(f"The file is not all in {encoding}. Give --encoding.") from None
    finally:
        if not stream.closed:
            characters.detach()  # The stream is the caller's to close.


def lines(characters: TextIO) -> Iterator[str]:
    characters.seek(0)
    while line := characters.readline(MAX_LINE_LENGTH):
        if len(line) == MAX_LINE_LENGTH:
            raise TooLargeError(f"A line may be {MAX_LINE_LENGTH >> 20} MiB long at most.")
        yield line


def check_size(size: int, max_bytes: int | None) -> None:
    if max_bytes is not None and size > max_bytes:
        raise TooLargeError(f"Unpacked, the data may be {max_bytes >> 20} MiB at most.")


def _telling_sample(stream: IO[bytes]) -> bytes:
    """The first stretch that is not plain ASCII, which may lie deep in a large file."""
    while block := stream.read(SAMPLE_BYTES):
        if b"\0" in block:
            return block
        if not block.isascii():
            return block + stream.readline(SAMPLE_BYTES)
    return b""


def _encoding_of(sample: bytes) -> str:
    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"] if b"\0" in sample else ["utf_8"]
    matches = from_bytes(sample, cp_isolation=[*encodings, "cp1252"], threshold=1)
    if (match := matches.best()) is None:
        raise InputError("This is not text in a usual encoding. Give --encoding, or use UTF-8.")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding
