"""Turns bytes into text."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from json import detect_encoding
from math import inf
from typing import IO, TextIO

from charset_normalizer import from_bytes

from fleet.validation.errors import InputError, TooLargeError, quoted
from fleet.validation.limits import MAX_LINE_LENGTH

SAMPLE_BYTES = 8 * 2**20
UNMARKED = ["utf_8", "cp1252"]  # Of those that fit, the first is taken.


def decode(content: bytes) -> str:
    with opened(BytesIO(content), None) as characters:
        return characters.read()


@contextmanager
def opened(stream: IO[bytes], encoding: str | None) -> Iterator[TextIO]:
    encoding = encoding or _encoding_of(stream.read(SAMPLE_BYTES) + stream.readline(2**20))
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


def _encoding_of(sample: bytes) -> str:
    if (marked := detect_encoding(sample)) != "utf-8" or sample.isascii():
        return marked
    matches = from_bytes(sample, cp_isolation=UNMARKED, threshold=inf, preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=UNMARKED.index, default=marked)


def lines(characters: TextIO) -> Iterator[str]:
    characters.seek(0)
    while line := characters.readline(MAX_LINE_LENGTH):
        if len(line) == MAX_LINE_LENGTH:
            raise TooLargeError(f"A line may be {MAX_LINE_LENGTH >> 20} MiB long at most.")
        yield line


def check_size(size: int, max_bytes: int | None) -> None:
    if max_bytes is not None and size > max_bytes:
        raise TooLargeError(f"Unpacked, the data may be {max_bytes >> 20} MiB at most.")
