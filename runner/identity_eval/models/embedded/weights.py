"""Name, identify and fetch the weights of an embedded model."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

from identity_eval.core.errors import CellError, InputError
from identity_eval.core.paths import model_cache, user_path
from identity_eval.models.embedded.checkpoints import family_of, size_notice

# Names what convert.py writes. A new recipe is converted afresh and shares no cached replies with the old.
RECIPE = "q4_0-1"

_HUB_FILE = re.compile(r"\w[\w.-]*(/\w[\w.+-]*){2,}")


def is_checkpoint(name: str) -> bool:
    """Return whether this names a Hugging Face model that this package converts."""
    return family_of(name) is not None


def is_embedded_name(name: str) -> bool:
    return is_checkpoint(name) or name.lower().endswith(".gguf")


def weights_identity(name: str) -> str:
    """Return a string that changes when the weights do, and is known before they are downloaded."""
    if is_checkpoint(name):
        return f"{name}@{RECIPE}"
    path = _local_file(name)
    if path is None:
        return name
    # Hashing gigabytes would delay every run, and two fine-tunes can share their size and header.
    status = path.stat()
    return f"{path}@{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"


def prepare(name: str) -> Path:
    """Return the model's GGUF file. On first use, download and convert the model."""
    if path := _local_file(name):
        return path
    digest = hashlib.sha256(weights_identity(name).encode()).hexdigest()[:12]
    target = model_cache().absolute() / f"{Path(name).name.removesuffix('.gguf')}-{digest}.gguf"
    if not target.exists():
        try:
            _prepare_with_lock(name, target)
        except OSError as error:
            raise CellError(
                f"Cannot prepare {name} in {target.parent}: {error}. "
                "IDENTITY_EVAL_CACHE chooses another folder."
            ) from error
    return target


def _local_file(name: str) -> Path | None:
    """Return the local file that the name points to, or None if it names something on the hub."""
    if is_checkpoint(name):
        return None
    try:
        path = user_path(name)
        # A slip in models/small/x.gguf is a missing file, not a reason to ask the hub.
        if _HUB_FILE.fullmatch(name) and not path.parent.is_dir():
            return None
        _require_gguf(path, name)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot read the model file {name}: {getattr(error, 'strerror', error)}. "
            "Give the path of a GGUF file, or a hub file as owner/repo/file.gguf."
        ) from error
    return path.resolve()


def _require_gguf(path: Path, name: str) -> None:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise InputError(f"The model file {name} is not in GGUF format.")


def _prepare_with_lock(name: str, target: Path) -> None:
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another process to prepare {name}.", file=sys.stderr)
        lock.acquire()
    try:
        if not target.exists():
            # Finished downloads stay here after an interruption, for the next attempt to use.
            work_dir = target.with_suffix(".partial")
            finished = _build(name, work_dir)
            with finished.open("r+b") as file:
                os.fsync(file.fileno())
            finished.replace(target)
            shutil.rmtree(work_dir)
    finally:
        lock.release()


def _build(name: str, work_dir: Path) -> Path:
    notice = f"Preparing {name} in {work_dir.parent}. This happens once. {size_notice(name)}"
    print(notice.rstrip(), file=sys.stderr)
    family = family_of(name)
    if family is None:
        owner, repository, filename = name.split("/", 2)
        path = _download(f"{owner}/{repository}", filename, work_dir)
        _require_gguf(path, name)
        return path

    from identity_eval.models.embedded.convert import convert

    for filename in family.files:
        _download(name, filename, work_dir)
    path = work_dir / "converted.gguf"
    try:
        convert(work_dir, path, family)
    except (ValueError, KeyError) as error:
        shutil.rmtree(work_dir)
        raise CellError(f"Cannot convert {name}: {error}. Running again downloads it afresh.") from error
    return path


def _download(repository: str, filename: str, folder: Path) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, filename, local_dir=folder))
    # The hub client's failures share no base class: they come from HTTP, the disk or its Rust downloader.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CellError(
            f"Cannot download {filename} of {repository} from the Hugging Face hub: {reason}\n"
            "Check the name and the connection, or set the model's name to a GGUF file on this machine."
        ) from error
