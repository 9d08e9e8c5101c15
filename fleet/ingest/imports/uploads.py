"""Keeps uploaded files in the database, and reads them back as streams."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from fleet.models import Actor, Import, ImportPart, Job
from fleet.validation.errors import InputError

PART_BYTES = 2**20
KEPT_FOR = timedelta(days=7)


def keep(file: "UploadedFile[bytes]", kind: str, actor: Actor) -> Import:
    _forget_abandoned()
    name = "".join(filter(str.isprintable, file.name or ""))
    upload = Import.objects.create(
        kind=kind, file_name=name, size=file.size or 0, uploaded_by=actor
    )
    file.seek(0)
    for number, content in enumerate(iter(lambda: file.read(PART_BYTES), b"")):
        upload.parts.create(number=number, content=content)
    return upload


@contextmanager
def opened(upload: Import) -> Iterator[IO[bytes]]:
    with io.BufferedReader(_Parts(upload)) as stream:
        yield stream


def _forget_abandoned() -> None:
    old = Import.objects.filter(uploaded_at__lt=timezone.now() - KEPT_FOR)
    ImportPart.objects.filter(upload__in=old.exclude(job__state__in=Job.UNFINISHED)).delete()
    old.filter(job=None, steps=None).delete()


class _Parts(io.RawIOBase):
    def __init__(self, upload: Import) -> None:
        self._upload, self._position = upload, 0
        self._number, self._content = -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._upload.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._upload.size:
            return 0
        number, start = divmod(self._position, PART_BYTES)
        if number != self._number:
            part = self._upload.parts.filter(number=number).first()
            if part is None:
                raise InputError("The file is no longer here. Upload it again.")
            self._number, self._content = number, bytes(part.content)
        piece = self._content[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
