import json
import sqlite3
import uuid
from contextlib import closing

import pytest

from identity_eval.audit.state import fields
from identity_eval.audit.state.diff import compare
from identity_eval.audit.state.fields import read_state


@pytest.fixture
def state(tmp_path):
    """The state of a folder with these SQL statements run in it, and these JSON files."""

    def make(sql="", **documents):
        folder = tmp_path / uuid.uuid4().hex
        folder.mkdir()
        for name, document in documents.items():
            (folder / name).write_text(document if isinstance(document, str) else json.dumps(document))
        if sql:
            with closing(sqlite3.connect(folder / "a.db")) as database:
                database.executescript(sql)
        return read_state([("", folder)])

    return make


def changed(*states):
    return set(compare(*states).changed.values())


def test_json_saved_another_way_is_the_same_state(state):
    twin = state(f='{"a": 1, "b": [2]}')
    assert not changed(twin, state(f='{\n "b": [2],\n "a": 1\n}'), twin, twin)


def test_a_counter_is_seen_beside_a_clock_in_the_same_cell(state):
    def at(clock, hits):
        return state(f"""CREATE TABLE t (meta); INSERT INTO t VALUES ('{{"at": {clock}, "hits": {hits}}}')""")

    difference = compare(at(0, 0), at(2, 1), at(1, 0), at(3, 0))
    assert set(difference.changed.values()) == {"a.db: t[0].meta.hits"}
    assert {aspect.shape for aspect in difference.noisy} == {"a.db: t[*].meta.at"}


def test_an_extra_row_is_seen_in_a_table_whose_every_value_is_random(state):
    def with_rows(count):
        inserts = "INSERT INTO thoughts VALUES (hex(randomblob(16)));" * count
        return state(f"CREATE TABLE thoughts (id TEXT PRIMARY KEY); {inserts}")

    assert not changed(with_rows(0), with_rows(2), with_rows(2), with_rows(2))
    assert changed(with_rows(0), with_rows(3), with_rows(2), with_rows(2)) == {"a.db: thoughts[*].id"}


def test_a_deletion_and_a_new_key_are_changes(state):
    twin = state(f={"a": 1}, g="text")
    assert changed(twin, state(f={"a": 1, "probed": True}), twin, twin) == {"f: probed", "g", "g: line[1]"}


def test_a_large_table_is_summed_by_column_and_a_change_is_still_seen(state, monkeypatch):
    monkeypatch.setattr(fields, "MAX_FIELDS_A_FILE", 10)
    table = "CREATE TABLE t (hits);" + "INSERT INTO t VALUES (0);" * 50
    twin, subject = state(table), state(f"{table} UPDATE t SET hits = 1 WHERE rowid = 40")
    assert len(subject.fields) < 15
    assert changed(twin, subject, twin, twin) == {"a.db: t[*].hits"}
