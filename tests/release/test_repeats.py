"""A command that ran under a release costs no call when it is run again."""

import shutil

from tests.release import commands
from tests.release.changes import changes_since, parts_of, short_hash
from tests.release.reading import (
    changed_scorers,
    differences,
    planned_folders,
    read_json,
    run_folders,
    scorers_in,
)
from tests.release.stored import each_entry, each_release
from tests.release.subjects import is_judging, repeated_calls, request_id


@each_entry("studies", quick=["unjudged_program", "persona_quick"])
def test_a_finished_run_is_reused_unless_a_waiver_outdates_it(release, name, entry, stored, run_in, server):
    output_dir = stored(name)
    shutil.rmtree(output_dir / "cache", ignore_errors=True)
    before = {folder: read_json(folder / "result.json") for folder in run_folders(output_dir)}
    rescored = changed_scorers(entry)
    if rescored or changes_since(release).mention(*entry["parts"]):
        planned = set(planned_folders([*entry["words"], f"output_dir={output_dir}"]))
        released = {folder.name for folder in before}
        assert len(planned) == len(released)
        assert not (rescored and planned & released), "Scores by an earlier scorer would be reused."
        if planned != released:
            # The next test checks that each thing that differs in the new folders has its waiver.
            return
    outcome = run_in(output_dir, *entry["words"])
    assert (outcome.folders, server.calls) == (list(before), [])
    for old, new in zip(before.values(), outcome.results, strict=True):
        assert differences(old, new, ignoring=["note", "notes", "reason", "openings"]) == {}


@each_entry("studies", quick=["divergence", "persona"])
def test_the_cache_answers_every_call_that_the_release_made(release, name, entry, stored, run_in, server):
    output_dir, changes = stored(name), changes_since(release)
    released_names, released_inputs = _metric_names(output_dir), _collection_inputs(output_dir)
    for folder in [*run_folders(output_dir), *output_dir.glob("traits")]:
        shutil.rmtree(folder)
    run_in(output_dir, *entry["words"])
    assert repeated_calls(server.calls, output_dir) == []
    assert released_names - _metric_names(output_dir) == set()
    if (inputs := _collection_inputs(output_dir)) != released_inputs:
        # Other prompts bring other replies, which the judge has not seen.
        changes.require_for_study(parts_of(entry), inputs)
        return
    assert [call.body for call in server.calls if not is_judging(call)] == [], (
        "Agents are told something else, but old runs would be reused. Put the wording in `Plan.materials`."
    )
    scorers = scorers_in(run_folders(output_dir)[0])
    new_judged = {name for name, one in scorers.items() if one.get("judge")} - set(entry["judged"])
    explained = new_judged or changed_scorers(entry).keys() & set(entry["judged"])
    if server.calls and (changes.mention(f"judge {name}") or not explained):
        changes.require_for_study([f"judge {name}"], sorted(set(map(request_id, server.calls))))


def _metric_names(output_dir):
    return {name for path in output_dir.glob("*/result.json") for name in read_json(path)["metrics"]}


def _collection_inputs(output_dir):
    """Return a hash for each run of all that decides what its agents are told."""
    hashes = []
    for folder in run_folders(output_dir):
        inputs = read_json(folder / "inputs.json")
        content = inputs["factor_content"] | {"rubric": None, "judge": None}
        hashes.append(short_hash([content, inputs["script"]]))
    return sorted(hashes)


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
