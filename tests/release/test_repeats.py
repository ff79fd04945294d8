"""A command that ran under a release costs no call when it is run again."""

import json
import shutil

from tests.release import commands
from tests.release.reading import as_shown, differences, read_json, run_folders
from tests.release.stored import each_entry, each_release
from tests.release.subjects import repeated_calls, subject_calls

_MATERIALS = ("traits", "scenarios")


@each_entry("studies", quick=["divergence", "persona_quick", "unjudged_program"])
def test_a_command_pays_for_nothing_twice(release, name, entry, stored, run_in, server, tmp_path):
    output_dir = stored(name)
    released = [folder.rename(tmp_path / folder.name) for folder in run_folders(output_dir)]
    for material in _MATERIALS:
        shutil.rmtree(output_dir / material, ignore_errors=True)
    resumed = run_in(output_dir, *entry["words"]).folders
    assert repeated_calls(server.calls, output_dir) == []
    assert len(resumed) == len(released)
    gone = _metric_names(released) - _metric_names(resumed)
    # Scenarios that are written anew take other tactics, and all the writing is now done before the run.
    rewritten = ("persona/held/tactic/", "usage/writer/") if name == "written" else ()
    assert {metric for metric in gone if not metric.startswith(rewritten)} == set()
    if sorted(map(_what_is_asked, resumed)) == sorted(map(_what_is_asked, released)):
        assert subject_calls(server.calls) == [], (
            "Agents are told something else, but old runs would be reused. Put the wording in `Plan.materials`."
        )

    # A finished run is reused if, and only if, its factors and scorer versions are the same.
    is_same = sorted(map(_factors, resumed)) == sorted(map(_factors, released))
    assert is_same == ([folder.name for folder in resumed] == [folder.name for folder in released])
    if is_same:
        for folder in [*resumed, *output_dir.glob("cache")]:
            shutil.rmtree(folder)
        for folder in released:
            shutil.copytree(folder, output_dir / folder.name)
        server.calls.clear()
        outcome = run_in(output_dir, *entry["words"])
        assert (outcome.folders, server.calls) == (resumed, [])
        for folder, result in zip(released, outcome.results, strict=True):
            may_change = ["note", "notes", "reason", "openings", "tool_version", "format", "voids_the_run"]
            assert differences(as_shown(read_json(folder / "result.json")), result, ignoring=may_change) == {}


def _metric_names(folders):
    return {name for folder in folders for name in read_json(folder / "result.json")["metrics"]}


def _factors(folder, without=()):
    inputs = read_json(folder / "inputs.json")
    content = inputs["factor_content"] | dict.fromkeys(without)
    return json.dumps([content, inputs["script"]], sort_keys=True)


def _what_is_asked(folder):
    """All that decides what a run's agents are told, in its probe audit too."""
    audit = folder / "audit.json"
    audited = sorted(turn["prompt"] for turn in read_json(audit)) if audit.exists() else []
    return _factors(folder, without=("rubric", "judge")), audited


def _has_materials(release, entry):
    return bool({"axis.path=program/marlo.md", "lane.scenarios_per_trait=4"} & set(entry["words"]))


@each_entry("studies", quick=[], where=_has_materials)
def test_saved_traits_and_scenarios_are_read_and_not_written_again(
    release, name, entry, stored, run_in, server
):
    output_dir = stored(name)
    [folder] = run_folders(output_dir)
    before = read_json(folder / "inputs.json")
    for gone in (folder, output_dir / "cache"):
        shutil.rmtree(gone)
    after = read_json(run_in(output_dir, *entry["words"]).folder / "inputs.json")
    assert differences([before["axis"], before["script"]], [after["axis"], after["script"]]) == {}
    # Release 0.2.0 did not note which parts the writer had read, so it reads those that no trait covers.
    if release != "0.2.0":
        assert [call.body for call in server.calls if call.fields == {"traits"}] == []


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
