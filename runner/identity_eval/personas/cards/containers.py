"""Extracts a card's JSON from its file. No image is decoded, and nothing is unpacked to disk."""

import base64
import binascii
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import png

from identity_eval.core.errors import InputError
from identity_eval.core.files import MAX_BYTES

# V3 may carry its images inside the JSON.
MAX_JSON_BYTES = 32 * 2**20
MAX_JSON_VALUES = 1_000_000
MAX_PNG_CHUNKS = 100_000
MAX_ZIP_LIST_BYTES = 4 * 2**20

# In order of preference.
_PNG_KEYWORDS = (b"ccv3", b"chara")


class BadCard(ValueError):
    """Raised for a card that cannot be read. Its message is shown after the file's name."""


def is_card_file(path: Path) -> bool:
    """Say whether the file has the suffix or the content of a card's container."""
    return path.suffix.lower() in _EXTRACTORS or _extractor_by_content(path) is not None


def card_json(path: Path) -> object:
    """Return the JSON in a file for which `is_card_file` is true."""
    try:
        extract = _extractor_by_content(path) or _EXTRACTORS.get(path.suffix.lower(), _from_json)
        return _parsed(extract(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except BadCard as error:
        raise InputError(f"{path}: {error}") from None


def _extractor_by_content(path: Path) -> Callable[[Path], bytes] | None:
    """Recognise a PNG, or a zip. A zip is found from its end, so it may follow an image."""
    with suppress(OSError, ValueError, zipfile.BadZipFile):
        # Looking into a pipe would use up its content.
        if path.is_file():
            with path.open("rb") as file:
                is_png, is_zip = file.read(len(png.signature)) == png.signature, zipfile.is_zipfile(file)
            if is_png:
                return _from_png_or_charx if is_zip else _from_png
            return _from_charx if is_zip else None
    return None


def _from_png_or_charx(path: Path) -> bytes:
    try:
        return _from_png(path)
    except BadCard:
        return _from_charx(path)


def _parsed(raw: bytes) -> object:
    if len(raw) > MAX_JSON_BYTES:
        raise BadCard(f"the card is larger than the limit of {MAX_JSON_BYTES // 2**20} MB")
    if sum(map(raw.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES:
        raise BadCard(f"the card has more than the limit of {MAX_JSON_VALUES:,} values")
    if not raw.strip():
        raise BadCard("the card is empty")
    try:
        # Cards written by hand have real line breaks inside their strings. No card needs an exact integer.
        return json.loads(raw, strict=False, parse_int=float)
    except UnicodeDecodeError:
        raise BadCard("the card is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise BadCard("the card is nested too deeply") from None


def _from_json(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_JSON_BYTES + 1)


def _from_png(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise BadCard(f"larger than the limit of {MAX_BYTES // 2**20} MB")
    try:
        chunks = list(islice(png.Reader(bytes=path.read_bytes()).chunks(), MAX_PNG_CHUNKS + 1))
    except (png.Error, EOFError) as error:
        raise BadCard(f"not a whole PNG file ({' '.join(map(str, error.args))})") from None
    if len(chunks) > MAX_PNG_CHUNKS:
        raise BadCard(f"more than the limit of {MAX_PNG_CHUNKS:,} PNG chunks")
    for wanted in _PNG_KEYWORDS:
        for kind, data in chunks:
            keyword, _, body = data.partition(b"\0")
            if kind in (b"tEXt", b"zTXt", b"iTXt") and keyword.lower() == wanted:
                return _decoded(kind, body, wanted.decode())
    raise BadCard(
        "this image holds no character card (a text chunk named chara or ccv3). "
        "Image editors and chat apps strip it; export the card again"
    )


def _decoded(kind: bytes, body: bytes, keyword: str) -> bytes:
    """Decode a PNG text chunk.

    The specifications ask for tEXt, but image libraries write long text as zTXt or iTXt.
    """
    compressed = kind == b"zTXt" or (kind == b"iTXt" and body.startswith(b"\1"))
    if kind == b"zTXt":
        body = body[1:]
    if kind == b"iTXt":
        # After two bytes on compression come a language and a translated keyword.
        body = body[2:].split(b"\0", 2)[-1]
    try:
        if compressed:
            # Enough that a card over the limit still is, once it is out of base64.
            body = zlib.decompressobj().decompress(body, 2 * MAX_JSON_BYTES)
        if len(body) >= 2 * MAX_JSON_BYTES:
            raise BadCard(f"the card is larger than the limit of {MAX_JSON_BYTES // 2**20} MB")
        # Padding is often left off, and too much of it does no harm.
        return body if body.lstrip().startswith(b"{") else base64.b64decode(body + b"==")
    except (zlib.error, binascii.Error):
        raise BadCard(f"its {keyword} chunk is damaged: it is not base64 text") from None


class _ShortReads(io.FileIO):
    """A file that refuses very large reads, because zipfile reads an archive's whole list of files at once."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_ZIP_LIST_BYTES:
            raise BadCard(f"its list of files is larger than the limit of {MAX_ZIP_LIST_BYTES // 2**20} MB")
        return super().read(size)


def _from_charx(path: Path) -> bytes:
    try:
        with (
            _ShortReads(path) as file,
            zipfile.ZipFile(file) as archive,
            archive.open(_card_entry(archive)) as card,
        ):
            raw = bytearray()
            while len(raw) <= MAX_JSON_BYTES and (piece := card.read(2**20)):
                raw += piece
            return bytes(raw)
    # RuntimeError stands for encryption and for other features that zipfile lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        raise BadCard(f"not a CHARX file that can be read, which is a plain zip ({error})") from None


def _card_entry(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Return the least deeply nested card.json. Zipping a folder puts the file one level down."""
    cards = [e for e in archive.infolist() if e.filename.lower().rpartition("/")[2] == "card.json"]
    if not cards:
        raise BadCard("this archive holds no card.json")
    entry = min(cards, key=lambda card: card.filename.count("/"))
    # zipfile sets no bound on what the other methods unpack to.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadCard("card.json is compressed in an unusual way; zip it with the default method, deflate")
    return entry


_EXTRACTORS = {
    ".json": _from_json,
    ".png": _from_png,
    ".charx": _from_charx,
    ".jpg": _from_charx,
    ".jpeg": _from_charx,
}
