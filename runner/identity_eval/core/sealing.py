"""Encrypts case files, and what runs on them store, with a passphrase: scrypt for the key, Fernet for the text."""

import base64
import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock

from identity_eval.core.errors import InputError
from identity_eval.core.files import json_lines, read_text, write_text

PASSPHRASE_VARIABLE = "IDENTITY_EVAL_PASSPHRASE"

_MARK = "identity-eval-sealed"
_FORMAT = "1"

# The first salt that each passphrase has opened. Runs use it again, since each new key takes a while to derive.
_salts: dict[str, bytes] = {}


def is_sealed(text: str) -> bool:
    return text.lstrip().startswith(_MARK)


def seal(path: Path) -> Path:
    """Write an encrypted copy of the file beside it, as `NAME.sealed`. The original is not changed."""
    text = read_text(path)
    if is_sealed(text):
        raise InputError(f"{path}: already sealed")
    list(json_lines(text, path))
    target = path.with_suffix(".sealed")
    if target.exists():
        raise InputError(f"{target}: already exists; move it away first")
    write_text(target, _sealed(text, _passphrase(path), os.urandom(16), "\n") + "\n")
    return target


def as_stored(text: str, sealed: bool) -> str:
    """Return the text that a run writes: if it is `sealed`, one encrypted line. All such writes pass through here."""
    if not sealed:
        return text
    passphrase = _passphrase(Path("a sealed run"))
    return _sealed(text, passphrase, _salts[passphrase], " ")


def can_seal() -> bool:
    """Say whether the passphrase has opened something. One that has not may be mistyped, and would lock data away."""
    return os.environ.get(PASSPHRASE_VARIABLE) in _salts


def opened(stored: bytes, path: Path) -> bytes:
    """Undo `as_stored`. What is not encrypted comes back as it is."""
    return (
        unseal(stored.decode(errors="replace"), path).encode()
        if stored.startswith(_MARK.encode())
        else stored
    )


def is_sealed_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK.encode()
    return False


def unseal(text: str, path: Path) -> str:
    try:
        _, version, salt, token = text.split()
        if version != _FORMAT:
            raise InputError(f"{path}: sealed in format {version}, which needs a newer identity-eval")
        plain = _cipher(_passphrase(path), bytes.fromhex(salt)).decrypt(token).decode()
    except (InvalidToken, ValueError):
        raise InputError(
            f"{path}: {PASSPHRASE_VARIABLE} is not its passphrase, or the file is damaged"
        ) from None
    _salts.setdefault(_passphrase(path), bytes.fromhex(salt))
    return plain


def count_opening(output_dir: Path, content_digest: str) -> int:
    """Record that a sealed set was opened, and return how often it has been.

    The count is kept by content, so sealing the same cases again does not reset it.
    """
    record = output_dir / "openings" / f"{content_digest[:16]}.txt"
    record.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(record.with_suffix(".lock")):
        count = int(record.read_text()) + 1 if record.exists() else 1
        write_text(record, f"{count}\n")
    return count


def _sealed(text: str, passphrase: str, salt: bytes, separator: str) -> str:
    token = _cipher(passphrase, salt).encrypt(text.encode()).decode()
    return separator.join([f"{_MARK} {_FORMAT}", salt.hex(), token])


def _passphrase(path: Path) -> str:
    if passphrase := os.environ.get(PASSPHRASE_VARIABLE):
        return passphrase
    raise InputError(
        f"{path} is sealed: set the passphrase in {PASSPHRASE_VARIABLE} (the shipped holdout's is in docs/formats.md)"
    )


@cache
def _cipher(passphrase: str, salt: bytes) -> Fernet:
    key = hashlib.scrypt(os.fsencode(passphrase), salt=salt, n=2**16, r=8, p=1, maxmem=2**27, dklen=32)
    return Fernet(base64.urlsafe_b64encode(key))
