"""A run says which version collected it, and which concluded it."""

from importlib.metadata import version

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.findings import Rules
from identity_eval.compare.runs import StoredRun
from identity_eval.report.mlflow.view import cell_view
from identity_eval.report.model import Report
from identity_eval.store import result
from identity_eval.store.folder import RunFolder
from tests.release import commands
from tests.release.reading import read_json, run_folders
from tests.release.stored import unpack

TODAY = version("identity-eval")
WORDS = commands.STUDIES["unjudged_program"]


def stored_versions(folder):
    return [read_json(folder / name).get("tool_version") for name in ("collection.json", "result.json")]


def tagged_versions(folder):
    stored = StoredRun.load(RunFolder(folder))
    tags = cell_view(Report(Sweep([stored], Rules({}, 0.05, 0.1))), stored, folder.parent, 0).tags
    return [tags.get(name) for name in ("tool_version.collected", "tool_version.concluded")]


def test_a_later_version_reuses_a_run_and_says_who_did_what(run_in, server, tmp_path, monkeypatch):
    folder = run_in(tmp_path / "outputs", *WORDS).folder
    assert stored_versions(folder) == tagged_versions(folder) == [TODAY, TODAY]
    server.calls.clear()
    monkeypatch.setattr(result, "TOOL_VERSION", "99.0")
    assert (run_in(folder.parent, *WORDS).folder, server.calls) == (folder, [])
    assert stored_versions(folder) == tagged_versions(folder) == [TODAY, "99.0"]


def test_an_old_run_is_not_given_todays_version_for_what_it_did_then(run_in, tmp_path):
    [folder] = run_folders(unpack("0.3.0", "unjudged_program", tmp_path))
    assert tagged_versions(folder) == [None, None]
    run_in(folder.parent, "analyse", folder, *commands.PROGRAM)
    assert stored_versions(folder) == tagged_versions(folder) == [None, TODAY]
