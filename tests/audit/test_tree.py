import os
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from identity_eval.audit.state import tree
from identity_eval.audit.state.tree import copy_tree
from identity_eval.core.errors import InputError


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT x FROM t").fetchall()


@pytest.fixture
def live(source):
    with closing(sqlite3.connect(source / "a.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=wal; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
        database.executescript("BEGIN; INSERT INTO t VALUES (2)")
        yield database


def test_a_live_database_is_copied_with_what_it_has_committed_and_left_untouched(source, live, tmp_path):
    before = {path.name: path.read_bytes() for path in source.iterdir()}
    copy_tree(source, tmp_path / "copy")
    assert rows(tmp_path / "copy/a.db") == [(1,)]
    assert {path.name: path.read_bytes() for path in source.iterdir()} == before


def test_a_database_that_is_never_still_is_copied_under_a_lock(source, live, tmp_path, monkeypatch):
    ticks = count()
    monkeypatch.setattr(tree, "_database_signature", lambda path: next(ticks))
    copy_tree(source, tmp_path / "copy")
    assert rows(tmp_path / "copy/a.db") == [(1,)]


def test_no_write_to_a_copy_goes_through_a_link(source, tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/notes").write_text("far")
    (source / "own").write_text("own")
    links = {"file": "far/notes", "folder": "far", "alias": "source/own", "dead": "nothing"}
    for name, target in links.items():
        (source / name).symlink_to(tmp_path / target)
    os.mkfifo(source / "pipe")
    copy = tmp_path / "copy"
    copy_tree(source, copy)
    assert (copy / "folder/notes").read_text() == (copy / "file").read_text() == "far"
    for name in ("file", "folder/notes", "alias", "dead"):
        (copy / name).write_text("changed")
    assert ((tmp_path / "far/notes").read_text(), (source / "own").read_text()) == ("far", "own")
    assert not (tmp_path / "nothing").exists()
    assert (copy / "own").read_text() == "changed"


def test_a_link_to_a_parent_folder_is_refused(source, tmp_path):
    (source / "up").symlink_to(tmp_path)
    with pytest.raises(InputError, match="holds the state folder"):
        copy_tree(source, tmp_path / "copy")


def test_a_tree_past_the_limit_is_refused(source, tmp_path):
    source.joinpath(*"d" * (tree.MAX_FOLDER_DEPTH + 1)).mkdir(parents=True)
    with pytest.raises(InputError, match="deeper than the limit"):
        copy_tree(source, tmp_path / "copy")
