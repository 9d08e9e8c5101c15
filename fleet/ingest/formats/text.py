"""Turns bytes into text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from json import detect_encoding
from typing import IO, Any, TextIO

from fleet.validation.errors import InputError, TooLargeError, quoted
from fleet.validation.limits import MAX_LINE_LENGTH


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def decode(content: bytes) -> str:
    with opened(BytesIO(content), None) as characters:
        return characters.read()


@contextmanager
def opened(stream: IO[bytes], encoding: str | None) -> Iterator[TextIO]:
    """The first bytes tell UTF-16 and any mark. Without either, what is not UTF-8 is Windows'."""
    marked = detect_encoding(stream.read(4))
    errors = "windows-1252" if not encoding and marked == "utf-8" else "strict"
    encoding = encoding or marked
    stream.seek(0)
    try:
        characters = TextIOWrapper(stream, encoding, errors, newline="")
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
