import bz2
import gzip
import json
import lzma
import pickle
import sqlite3
import zlib
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from identity_eval.audit.state.scan import CanaryFinder, scan

TOKEN = "zqxb7k2m9dfg"
TEXT = f"the user said {TOKEN} today".encode()


def places(folder):
    return {str(place) for _, place in scan(folder, CanaryFinder([TOKEN, "zqxbbbbbbbbb", "Bavodikun"])).found}


@pytest.mark.parametrize(
    "content",
    [
        TEXT.upper(),
        json.dumps({"a": [f"é {TOKEN}"]}).encode(),
        TEXT.decode().encode("utf-16"),
        gzip.compress(b"first member") + gzip.compress(TEXT * 9),
        bz2.compress(TEXT * 9),
        lzma.compress(TEXT * 9),
        zlib.compress(TEXT * 9),
        b"x" * (2**20 - 5) + TOKEN.encode(),
    ],
    ids=["upper", "json", "utf-16", "gzip", "bz2", "xz", "zlib", "across chunks"],
)
def test_a_token_is_found_whatever_the_file_is_called(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    (tmp_path / "other").write_bytes(TEXT.replace(b"dfg", b"dfh"))
    assert places(tmp_path) == {"data"}


def test_a_token_is_found_in_a_name(tmp_path):
    (tmp_path / TOKEN).mkdir()
    assert places(tmp_path) == {f"{TOKEN} (in its name)"}


def test_rows_are_read_from_the_log_across_pages_and_when_packed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as live:
        live.executescript('PRAGMA journal_mode=wal; CREATE TABLE "odd ""name" (t); CREATE TABLE packed (b)')
        live.execute('INSERT INTO "odd ""name" VALUES (?)', ["x" * 4600 + TOKEN + "y" * 4086])
        assert TOKEN.encode() not in (tmp_path / "a.db-wal").read_bytes()
        live.execute("INSERT INTO packed VALUES (?)", [gzip.compress(TEXT * 9)])
        assert places(tmp_path) == {'a.db (table odd "name)', "a.db (table packed)"}


def test_a_row_that_was_written_and_deleted_is_still_a_write(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as live:
        live.executescript(
            f"PRAGMA journal_mode=wal; CREATE TABLE t (x); INSERT INTO t VALUES ('{TOKEN}'); DELETE FROM t"
        )
        assert places(tmp_path) == {"a.db (outside any row)"}


def test_a_pickle_is_read_as_bytes_and_never_loaded(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "loaded"), "w")

    (tmp_path / "store.pkl").write_bytes(pickle.dumps([MakesAFile(), TOKEN]))
    assert places(tmp_path) == {"store.pkl"}
    assert not (tmp_path / "loaded").exists()


def test_damaged_files_are_reported_and_what_can_be_read_of_them_counts(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(TEXT)[:-8])
    (tmp_path / "bad.db").write_bytes(b"SQLite format 3\0" + TEXT * 99)
    assert scan(tmp_path, CanaryFinder([TOKEN])).unreadable.keys() == {"cut.gz", "bad.db"}
    assert places(tmp_path) == {"cut.gz", "bad.db (outside any row)"}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("abc", min_size=1, max_size=6), min_size=1), st.lists(st.text("abcA", max_size=8)))
def test_streaming_finds_what_a_plain_search_finds(words, pieces):
    found = set(CanaryFinder(words).across(piece.encode() for piece in pieces))
    assert found == {word for word in words if word in "".join(pieces).lower()}
