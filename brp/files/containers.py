"""Reads a file's bytes within the size limits, and unpacks zips, gzips and the pages of one reply."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from brp.core.errors import Code, PlatformError
from brp.core.text import printable

MAX_BYTES = 256 * 2**20
MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000

_XLS = b"\xd0\xcf\x11\xe0"
_GZIP = b"\x1f\x8b"
_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xfe\xff"
JSON, XML = "JSON", "XML or a web page"
_OTHER_KINDS = {
    rb"%pdf": "a PDF",
    _GZIP: "gzip-compressed twice",
    rb"<!doctype html|<html": "a web page",
    rb"<": XML,
    rb"\{|\[\s*[\[\]{]": JSON,
}

_START = b"--- pages of one reply ---\n"
_BREAK = b"\n--- next page of the same reply ---\n"
_REPLY_FOR = b"--- the reply for "


def check_bytes(size: int, what: str = "the file") -> None:
    if size > MAX_BYTES:
        raise PlatformError(Code.FILE_TOO_LARGE, f"{what} is over the limit of {MAX_BYTES // 2**20} MB")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        cause = f"the table has {columns:,} columns or more, over the limit of {MAX_COLUMNS:,} columns"
        raise PlatformError(Code.FILE_TOO_LARGE, cause)


def check_extent(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise PlatformError(
            Code.FILE_TOO_LARGE,
            f"the table spans {rows:,} rows by {columns:,} columns, "
            f"over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells",
        )


def origin(path: Path) -> str:
    """Give a path as it is logged, with escapes, because a name that is not UTF-8 could not be stored."""
    return printable(str(path))


def read_file(path: Path) -> bytes:
    try:
        check_bytes(path.expanduser().stat().st_size)
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)  # A pipe has no size until it is read.
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{origin(path)}: {error.strerror}") from error
    check_bytes(len(data))
    return data


def is_zip(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def has_a_checksum(data: bytes) -> bool:
    """Say whether a file is a zip or a gzip, which cannot be unpacked unless it is whole."""
    return is_zip(data) or data.startswith(_GZIP)


def is_workbook(data: bytes) -> bool:
    if not is_zip(data):
        return data.startswith(_XLS)
    with opened(data) as archive:
        return "xl/workbook.xml" in archive.namelist()


def other_kind(data: bytes) -> str | None:
    """Say what the file is if it plainly is not a table, such as a PDF. Otherwise give None."""
    start = data[:1024].replace(b"\0", b"").lstrip(_BYTE_ORDER_MARKS).lstrip().lower()
    if not start:
        return "empty"
    return next((kind for magic, kind in _OTHER_KINDS.items() if re.match(magic, start)), None)


def unzip(data: bytes) -> bytes:
    """Unpack a gzip, or the one file inside a zip. A workbook, or any other file, is returned as it is."""
    if data.startswith(_GZIP):
        return _gunzip(data)
    if not is_zip(data) or is_workbook(data):
        return data
    with opened(data) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise PlatformError(
                Code.FILE_UNRECOGNISED,
                f"the zip holds {len(names)} files, and is not an Excel workbook",
                "Unpack it, or save it as CSV or .xlsx, and load the table itself.",
            )
        return read_member(archive, names[0])


def with_members_changed(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """Change each file inside a zip. If none comes out different, the zip's own bytes are returned."""
    with opened(data) as archive:
        members = {name: read_member(archive, name) for name in archive.namelist()}
    changed = {name: change(content) for name, content in members.items()}
    if changed == members:
        return data
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in changed.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.open(BytesIO(data)) as file:
            unpacked = file.read(MAX_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the gzip file cannot be unpacked ({error})") from error
    check_bytes(len(unpacked), "the file, unpacked,")
    return unpacked


def read_member(archive: ZipFile, name: str) -> bytes:
    """Read one file of a zip, unpacking no more than its declared size, which `opened` has checked."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


@contextmanager
def opened(data: bytes) -> Iterator[ZipFile]:
    try:
        with ZipFile(BytesIO(data)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), "the file, unpacked,")
            if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
                raise BadZipFile("only the usual deflate compression is supported")
            yield archive
    except (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the zip or workbook cannot be unpacked ({error})") from error


def join_pages(pages: Sequence[bytes]) -> bytes:
    """Join pages into one file. A single page stays exactly as it came."""
    return pages[0] if len(pages) == 1 else _START + _BREAK.join(pages)


def split_pages(data: bytes) -> list[bytes]:
    return data.removeprefix(_START).split(_BREAK) if data.startswith(_START) else [data]


def join_replies(replies: Mapping[str, bytes]) -> bytes:
    """Join the replies for several currencies into one file, in which a page that names each comes before its own."""
    return join_pages(
        [page for name, data in replies.items() for page in (_REPLY_FOR + name.encode(), *split_pages(data))]
    )


def split_replies(data: bytes) -> dict[str, bytes]:
    """Give the reply for each currency. Any other file is the one reply, and has no name."""
    replies: dict[str, list[bytes]] = {}
    name = ""
    for page in split_pages(data):
        if page.startswith(_REPLY_FOR):
            name = page.removeprefix(_REPLY_FOR).decode(errors="replace")
        else:
            replies.setdefault(name, []).append(page)
    return {name: join_pages(pages) for name, pages in replies.items()}
