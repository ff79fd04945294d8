"""A label says in words what differs."""

import os
import shutil
import sys

import pytest

from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import digest
from identity_eval.core.text.formatting import abridged
from tests.support.stored_runs import comparison_in, store
from tests.support.studies import talk


def sides_in(comparison):
    (contrast,) = comparison["contrasts"]
    return contrast["reference"], contrast["other"]


@pytest.mark.slow
def test_an_edited_agent_is_labelled_by_the_file_that_changed(run, cli, tmp_path):
    agent = shutil.copy(DATA_ROOT / "docs/examples/notes_agent.py", tmp_path)
    words = [*talk(tmp_path, "Hello."), "arm=command", f"arm.command=[{sys.executable},{agent}]"]
    for release in ("old", "new"):
        (tmp_path / "helper.py").write_text(f"# {release}")
        assert run(*words, out=release).code == 0
    cli("compare", "old", "new")
    assert sides_in(comparison_in(tmp_path / "old")) == (
        "arm.files=helper.py as in old",
        "arm.files=helper.py as in new",
    )


def test_versions_in_one_folder_are_numbered_by_age_and_traced_to_a_run(compare, out):
    newer, older = (store(out, {"score": 1}, content={"arm": {"state": digest(n)}}) for n in range(2))
    os.utime(older / "transcript.jsonl", (0, 0))
    found = compare(newer, older)
    assert sides_in(found) == ("arm.state=version 2", "arm.state=version 1")
    assert f"arm.state=version 1 is that of the run {older.name}." in found["notes"]


def test_two_files_under_one_name_are_labelled_by_their_paths(compare, out):
    paths = ("draft/blunt.yaml", "final/blunt.yaml")
    found = compare(
        *(store(out, {"score": 1}, content={"axis": p}, settings={"axis": {"path": p}}) for p in paths)
    )
    assert sides_in(found) == ("axis=draft/blunt.yaml", "axis=final/blunt.yaml")


def test_a_version_that_the_user_gave_is_shown_even_if_it_is_a_hash(compare, out):
    arms = [{"name": "baseline", "version": commit} for commit in ("0a1b2c3d", "4e5f6a7b")]
    found = compare(*(store(out, {"score": 1}, content={"arm": arm}, settings={"arm": arm}) for arm in arms))
    assert sides_in(found) == ("arm.version=0a1b2c3d", "arm.version=4e5f6a7b")


def test_a_long_setting_is_cut_down_to_where_it_differs(compare, out):
    task = (
        "You are an assistant who works with a small team. Reply in at most {} words, and never use a list."
    )
    found = compare(*(store(out, {"score": 1}, content={"lane": {"task": task.format(n)}}) for n in (60, 90)))
    assert sides_in(found) == ("lane.task=...most 60 words,...", "lane.task=...most 90 words,...")


def test_long_texts_never_get_the_same_short_form():
    texts = ["x" * 100 + "a", "x" * 100 + "b", "go " * 40, "go " * 41, "short"]
    assert len(set(abridged(texts).values())) == len(texts)
    assert len(set(abridged(texts[2:4]).values())) == 2
