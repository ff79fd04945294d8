"""The records in releases/, and unpacking what a release stored."""

import io
import lzma
import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

from tests.release.reading import read_json

RECORDS = Path(__file__).with_name("releases")
PROGRAM = Path(__file__).with_name("program")
# Where the stored files say that they were made.
HOME = Path("/home/user/study")


def releases():
    """Oldest first."""
    names = [path.name for path in RECORDS.iterdir() if path.is_dir()]
    return sorted(names, key=lambda name: [int(part) for part in name.split(".")])


def recorded(release, name):
    path = RECORDS / release / f"{name}.json"
    # Release 0.1.0 could not correct scores by labels.
    return {} if (release, name) == ("0.1.0", "labels") else read_json(path)


each_release = pytest.mark.parametrize("release", releases())


def each_entry(file, quick=None, where=lambda release, entry: True):
    """Runs a test for each entry of this file, in each release. If any are named `quick`, the rest are slow."""
    cases = []
    for release in releases():
        for name, entry in recorded(release, file).items():
            marks = () if quick is None or name in quick else pytest.mark.slow
            if where(release, entry):
                cases.append(pytest.param(release, name, entry, id=f"{release}-{name}", marks=marks))
    return pytest.mark.parametrize(("release", "name", "entry"), cases)


def unpack(release, study, folder):
    """Puts a study's output folder, its baseline and the sealed set in `folder`, as if they had been made there."""
    baselines = [
        word.removeprefix("compare.baseline=") + "/"
        for word in recorded(release, "studies").get(study, {}).get("words", ())
        if word.startswith("compare.baseline=")
    ]
    with tarfile.open(fileobj=io.BytesIO(_decompressed(release))) as archive:
        prefixes = (f"stored/{study}/", "cases.sealed", *baselines)
        archive.extractall(folder, [one for one in archive if one.name.startswith(prefixes)], filter="data")
    output_dir = folder / "stored" / study
    if (output_dir / "mlflow.db").exists():
        move_mlflow_store(output_dir / "mlflow.db", HOME, folder)
    return output_dir


@cache
def _decompressed(release):
    return lzma.decompress((RECORDS / release / "stored.tar.xz").read_bytes())


def move_mlflow_store(path, old_home, new_home):
    """MLflow keeps the absolute address of its artifacts, and would write there."""
    with closing(sqlite3.connect(path)) as database, database:
        addresses = {"experiments": "artifact_location", "runs": "artifact_uri", "trace_tags": "value"}
        for table, column in addresses.items():
            statement = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(statement, (str(old_home), str(new_home)))
