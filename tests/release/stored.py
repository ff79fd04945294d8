"""The records in releases/, and unpacking what a release stored."""

import sqlite3
import tarfile
from contextlib import closing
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
    return read_json(RECORDS / release / f"{name}.json")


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
    """Puts a study's output folder and the sealed set in `folder`, as if they had been made there."""
    with tarfile.open(RECORDS / release / "stored.tar.xz") as archive:
        wanted = [one for one in archive if one.name.startswith((f"stored/{study}/", "cases.sealed"))]
        archive.extractall(folder, wanted, filter="data")
    output_dir = folder / "stored" / study
    if (output_dir / "mlflow.db").exists():
        move_mlflow_store(output_dir / "mlflow.db", HOME, folder)
    return output_dir


def move_mlflow_store(path, old_home, new_home):
    """MLflow keeps the absolute address of its artifacts, and would write there."""
    with closing(sqlite3.connect(path)) as database, database:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            statement = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(statement, (str(old_home), str(new_home)))
