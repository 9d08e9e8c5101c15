"""Tells a file's format by its first bytes."""

import re
import unicodedata
from enum import Enum, auto
from json import detect_encoding

from fleet.validation.errors import InputError

HEAD_BYTES = 1_024
TAKEN = (
    "Taken are CSV and other text tables, workbooks, Parquet, JSON, WAV, MATLAB (up to v7), "
    "TDMS and UFF 58, also in gzip or zip."
)


class Format(Enum):
    GZIP = auto()
    ZIP = auto()
    OLD_WORKBOOK = auto()
    PARQUET = auto()
    WAV = auto()
    MATLAB = auto()
    TDMS = auto()
    UFF = auto()
    TEXT = auto()


_READ = {
    rb"\x1f\x8b": Format.GZIP,
    rb"PK(\x03\x04|\x05\x06)": Format.ZIP,
    rb"\xd0\xcf\x11\xe0": Format.OLD_WORKBOOK,
    rb"PAR1": Format.PARQUET,
    rb"(RIF[FX]|RF64)....WAVE": Format.WAV,
    rb"MATLAB 5\.0": Format.MATLAB,
    rb"TDSm": Format.TDMS,
    rb"\s*-1 *\r?\n +\d+[b \r\n]": Format.UFF,
}
_REFUSED = {
    rb"%PDF": "a PDF file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!": "a RAR archive",
    rb"BZh\d1AY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb".{257}ustar": "a tar archive",
    rb"MATLAB 7\.3": "a MATLAB v7.3 file",
    rb"\x89HDF": "an HDF5 file",
    rb"CDF[\x01\x02]": "a NetCDF file",
    rb"\x93NUMPY": "a NumPy file",
    rb"ARROW1": "an Arrow file",
    rb"MDF {5}": "an MDF file",
    rb"fLaC|OggS|ID3[\x02-\x04]": "compressed sound",
    rb"SQLite format 3": "a SQLite database",
    rb"....Standard (Jet|ACE)": "an Access database",
    rb'"TOB[123]"': "a logger's binary TOB file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)": "a web page (HTML)",
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML file",
}


def format_of(head: bytes) -> Format:
    for signature, found in _READ.items():
        if re.match(signature, head, re.DOTALL):
            return found
    for signature, name in _REFUSED.items():
        if re.match(signature, head, re.DOTALL):
            raise refusal(name)
    text = head.decode(detect_encoding(head), "replace")
    controls = sum(unicodedata.category(c) in {"Cc", "Co", "Cn"} and not c.isspace() for c in text)
    if controls > 2 + len(text) / 20:
        raise refusal("a binary file")
    return Format.TEXT


def refusal(name: str) -> InputError:
    return InputError(f"This is {name}, which cannot be read. {TAKEN}")
