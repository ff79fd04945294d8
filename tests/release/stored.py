"""The records in releases/, and the working folder in which their commands run."""

import os
import re
import sqlite3
import tarfile
import tempfile
from contextlib import chdir, closing, contextmanager
from functools import cache
from pathlib import Path

import pytest

from tests.release import commands, subjects
from tests.release.reading import read_json
from tests.support.fake_server import FakeServer

RECORDS = Path(__file__).with_name("releases")
PROGRAM = Path(__file__).with_name("program")
# Where the stored files say that they were made.
HOME = Path("/home/user/study")


def prepare(server, set_variable):
    """Gives the working folder, the environment and the server what the recorded commands expect."""
    Path("program").symlink_to(PROGRAM)
    set_variable(subjects.ADDRESS_VARIABLE, server.url)
    set_variable("IDENTITY_EVAL_PASSPHRASE", commands.PASSPHRASE)
    server.behave = subjects.behave


@contextmanager
def scratch_folder_and_server():
    """For a script. Tests get the same from conftest.py."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), FakeServer() as server:
        prepare(server, os.environ.__setitem__)
        yield server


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


def each_distinct_entry(file, quick=None):
    """The same, but an entry that a later release repeats is tested only there."""
    latest = {str(entry): release for release in releases() for entry in recorded(release, file).values()}
    return each_entry(file, quick, where=lambda release, entry: latest[str(entry)] == release)


def unpack(release, study, folder):
    """Puts a study's output folder, those that its command names and the sealed set in `folder`."""
    words = recorded(release, "studies").get(study, {}).get("words", ())
    prefixes = (
        f"stored/{study}/",
        "cases.sealed",
        *(f"{one}/" for one in re.findall(r"stored/\w+", str(words))),
    )
    for name, content in _files(release).items():
        if name.startswith(prefixes):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    output_dir = folder / "stored" / study
    if (output_dir / "mlflow.db").exists():
        move_mlflow_store(output_dir / "mlflow.db", HOME, folder)
    return output_dir


@cache
def _files(release):
    with tarfile.open(RECORDS / release / "stored.tar.xz") as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def move_mlflow_store(path, old_home, new_home):
    """MLflow keeps the absolute address of its artifacts, and would write there."""
    with closing(sqlite3.connect(path)) as database, database:
        addresses = {"experiments": "artifact_location", "runs": "artifact_uri", "trace_tags": "value"}
        for table, column in addresses.items():
            statement = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(statement, (str(old_home), str(new_home)))
