"""Opens the files in a zip archive."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from fleet.ingest.formats.signatures import refusal
from fleet.ingest.formats.text import check_size
from fleet.validation.errors import InputError, TooLargeError, quoted
from fleet.validation.limits import MAX_FILES_IN_ARCHIVE

_NO_DATA = re.compile(r"(^|/)(\.|__MACOSX|read_?me|licen[cs]e|thumbs\.db|desktop\.ini)", re.I)


def opened(stream: IO[bytes]) -> ZipFile:
    try:
        archive = ZipFile(stream)
    except (BadZipFile, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot read this as a workbook or a zip archive: {error}.") from None
    if any(name.startswith(("word/", "ppt/")) for name in archive.namelist()):
        raise refusal("a Word or PowerPoint file")
    return archive


def is_workbook(archive: ZipFile) -> bool:
    return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


def members(
    archive: ZipFile, wanted: str | None, max_bytes: int | None
) -> Iterator[tuple[str, IO[bytes]]]:
    files = {
        file.filename: file
        for file in archive.infolist()
        if not (file.filename.endswith("/") or _NO_DATA.search(file.filename))
    }
    names = [name for name in files if wanted in {name, PurePosixPath(name).name}] or sorted(files)
    if not names:
        raise InputError("The zip archive holds no data.")
    if len(names) > MAX_FILES_IN_ARCHIVE:
        raise TooLargeError(f"A zip archive may hold {MAX_FILES_IN_ARCHIVE:,} files at most.")
    check_size(sum(files[name].file_size for name in names), max_bytes)
    for name in names:
        try:
            member = archive.open(files[name])
        except (RuntimeError, ValueError, OSError):
            raise InputError(
                f"Cannot unpack {quoted(name)}: it has a password or a rare packing. Unpack it."
            ) from None
        with member:
            yield name, member
