"""A command that ran under a release costs no call when it is run again."""

import shutil

from tests.release import commands
from tests.release.changes import advice, changes_since
from tests.release.reading import differences, read_json, run_folders
from tests.release.stored import each_entry, each_release
from tests.release.subjects import unexpected


def is_unchanged(release, study):
    changes = changes_since(release)
    return not (changes.reword(study) or changes.rescore(study))


@each_entry("studies", quick=["unjudged_program"], where=is_unchanged)
def test_a_finished_run_is_reused_even_without_its_cache(release, name, entry, stored, run_in, server):
    output_dir = stored(name)
    shutil.rmtree(output_dir / "cache")
    before = {folder: read_json(folder / "result.json") for folder in run_folders(output_dir)}
    outcome = run_in(output_dir, *entry["words"])
    assert (outcome.folders, server.calls) == (list(before), [])
    for old, new in zip(before.values(), outcome.results, strict=True):
        assert differences(old, new, ignoring=["note", "notes", "reason", "openings"]) == {}


@each_entry("studies", quick=["divergence", "narrative"])
def test_the_cache_answers_every_call_that_the_release_made(release, name, entry, stored, run_in, server):
    output_dir, changes = stored(name), changes_since(release)
    released = _metric_names(output_dir)
    for folder in run_folders(output_dir):
        shutil.rmtree(folder)
    run_in(output_dir, *entry["words"])
    # Other prompts bring other replies, which the judge has not seen.
    reworded = changes.reword(entry)
    calls = unexpected(server.calls, output_dir, reworded, reworded or changes.rejudge(entry))
    assert calls == [], advice(" or ".join([*entry["parts"], "judge"]))
    assert released - _metric_names(output_dir) == set()


def _metric_names(output_dir):
    return {name for path in output_dir.glob("*/result.json") for name in read_json(path)["metrics"]}


@each_release
def test_a_sealed_set_opens_and_its_openings_are_counted_on(release, stored, run_in):
    output_dir = stored("sealed")
    [folder] = run_folders(output_dir)
    assert "Zanzibarella" in (folder / "transcript.jsonl").read_text()
    shutil.rmtree(folder)
    outcome = run_in(output_dir, *commands.STUDIES["sealed"])
    assert (outcome.result["sealed"], outcome.result["openings"]) == (True, 2)
    assert "Zanzibarella" in outcome.transcript[0].prompt
    assert "Zanzibarella" not in outcome.out + (outcome.folder / "report.html").read_text()
