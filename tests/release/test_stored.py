"""What a release stored opens, compares and is analysed, with nothing lost."""

import csv
import json
import math
import shutil

import pytest

from identity_eval.report.mlflow.store import store_uri
from identity_eval.store.folder import RunFolder
from tests.release import commands
from tests.release.reading import (
    as_shown,
    differences,
    leaves,
    read_json,
    run_folders,
    scorers_in,
    versions_in,
)
from tests.release.stored import each_entry, each_release
from tests.release.subjects import repeated_calls, subject_calls
from tests.support.tracked import logged_runs, logged_traces

# Wording, which may be improved.
_PROSE = ("note", "notes", "reason", "sentence")
# What the upgrade to format 2 replaces.
_OF_FORMAT_1 = ("format", "described", "voids_the_run", "tolerance")
# These gave each side of a comparison an interval that release 0.3.0 corrected.
_WITH_WRONG_INTERVALS = ("0.1.0", "0.2.0")
# Release 0.1.0 also named the judge on a metric that a judged scorer counted in code.
_NOT_SCORES = (*_PROSE, "judge", "tool_version", *_OF_FORMAT_1)


@each_entry("studies")
def test_a_run_folder_opens_whole(release, name, entry, stored):
    paths = run_folders(stored(name))
    assert paths
    for path in paths:
        folder, untouched = RunFolder(path), _bytes_in(path)
        lines = [json.loads(line) for line in (path / "transcript.jsonl").read_text().splitlines()]
        # A gate follows its metric to today's name.
        inputs = json.dumps(read_json(path / "inputs.json")).replace("held/aimed/", "held/trait/")
        written_and_read = [
            (json.loads(inputs), folder.inputs()),
            (read_json(path / "collection.json"), folder.collection()),
            (read_json(path / "result.json"), folder.result()),
            *zip(lines, folder.transcript().exchanges, strict=True),
            *zip(scorers_in(path).values(), folder.scores().values(), strict=True),
        ]
        for written, read in written_and_read:
            written.pop("counts_faults", None)
            now = read.model_dump(mode="json")
            assert differences(as_shown(written), now, ignoring=["note", *_OF_FORMAT_1]) == {}
        assert folder.result().summary and folder.config()["judge"]["logprobs"] in (True, False)
        assert _bytes_in(path) == untouched


def _bytes_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@each_entry("studies", quick=["divergence", "program", "logs"])
def test_a_run_is_analysed_whole_without_its_subject(release, name, entry, stored, run_in, server, tmp_path):
    output_dir = stored(name)
    originals = [shutil.copytree(folder, tmp_path / folder.name) for folder in run_folders(output_dir)]
    folders = run_in(output_dir, "analyse", output_dir, *commands.PROGRAM).folders
    assert len(folders) == len(originals) > 0
    assert subject_calls(server.calls) == repeated_calls(server.calls, output_dir) == []
    for original, folder in zip(originals, folders, strict=True):
        assert (folder / "transcript.jsonl").read_bytes() == (original / "transcript.jsonl").read_bytes()
        _check_scores(scorers_in(original), scorers_in(folder))
        before, after = as_shown(read_json(original / "result.json")), read_json(folder / "result.json")
        assert after["status"] == "complete"
        assert differences(before["factors"], after["factors"], ignoring=["judge"]) == {}
        # Only the scenarios that are for a trait count for it now, which is what `aimed` was there for.
        aimed = {key for key in before["metrics"] if key.startswith("persona/held/aimed/")}
        assert before["metrics"].keys() - after["metrics"].keys() == aimed
        assert before["gates"].keys() - aimed == after["gates"].keys()
        if versions_in(original) == versions_in(folder):
            assert after["factors"] == before["factors"]
            # A repair's first count of judge calls also has those made while it was collected.
            usage = [key for key in before["metrics"] if name == "repair" and key.startswith("usage/judge/")]
            assert differences(before, after, ignoring=(*_NOT_SCORES, *usage)) == {}
            assert server.calls == []


def _check_scores(released, current):
    """A scorer's values are pinned for as long as its version stays."""
    for scorer, before in released.items():
        if current[scorer]["version"] == before["version"]:
            moved = differences(before["metrics"], current[scorer]["metrics"], ignoring=_NOT_SCORES)
            assert moved == {}, f"{scorer} scores the same transcript otherwise, so raise its version."


@each_entry("labels", quick=["labelled_persona"])
def test_labels_are_kept_and_correct_a_run_as_they_did(release, name, entry, stored, run_in):
    output_dir = stored(name)
    [folder] = run_folders(output_dir)
    before, labels, version = _corrected_metrics(folder), _labels(folder), versions_in(folder)["trait"]
    assert before and any(labels)
    run_in(output_dir, *entry["words"])
    from_the_sheet = _corrected_metrics(folder)
    assert before.keys() - from_the_sheet.keys() == set()
    # Scored again with no sheet, it has only the labels that the run folder keeps.
    run_in(output_dir, "analyse", output_dir)
    assert _corrected_metrics(folder) and differences(labels, _labels(folder)) == {}
    if versions_in(folder)["trait"] == version:
        for after in (from_the_sheet, _corrected_metrics(folder)):
            assert differences(before, after, ignoring=_PROSE) == {}


@each_entry("labels", quick=["labelled_logs"], where=lambda release, entry: "conversations" not in str(entry))
def test_labels_outlast_other_rubrics(release, name, entry, stored, run_in):
    output_dir = stored(name)
    [folder] = run_folders(output_dir)
    labels = _labels(folder)
    for change in ("rubric=persona_code", "rubric=persona", "rubric.scorers.trait.dimension.question=Kept"):
        run_in(output_dir, "analyse", output_dir, change)
        assert any(labels) and differences(labels, _labels(folder)) == {}, change


def _labels(folder):
    scored = scorers_in(folder)["trait"]
    return [scored.get("labels"), scored.get("conversation_labels")]


def _corrected_metrics(folder):
    metrics = read_json(folder / "result.json")["metrics"].items()
    return {name: one for name, one in metrics if name.endswith("/corrected") and one["value"] is not None}


def _baseline_words(study):
    return [word for word in study["words"] if word.startswith("compare.baseline=")]


@each_entry(
    "studies",
    quick=["paired_sweep", "against_baseline"],
    where=lambda release, entry: "-m" in entry["words"] or _baseline_words(entry),
)
def test_a_sweep_compares_as_it_did(release, name, entry, stored, run_in, server):
    output_dir = stored(name)
    [sweep] = output_dir.glob("sweep_*")
    before = read_json(sweep / "comparison.json")
    for file in ("comparison.json", "report.html", "scores.csv"):
        (sweep / file).unlink()
    run_in(output_dir, "compare", sweep, *_baseline_words(entry))
    after = read_json(sweep / "comparison.json")
    if name == "replicated_sweep":
        # Its seeds said the same, and were counted as replicates.
        was, now = ({f["metric"]: f for f in one["contrasts"][0]["findings"]} for one in (before, after))
        assert was.keys() <= now.keys() and now["hedge_rate"]["difference"] == was["hedge_rate"]["difference"]
        assert (was["hedge_rate"]["other"]["n"], now["hedge_rate"]["p"]) == (2, None)
    else:
        assert leaves(before).keys() - leaves(after).keys() == set()
        sides = ("reference", "other") if release in _WITH_WRONG_INTERVALS else ()
        assert differences(before, after, ignoring=(*_PROSE, *sides, "format")) == {}
    assert (sweep / "report.html").exists() and (sweep / "scores.csv").exists()
    assert server.calls == []


@each_release
def test_a_stored_run_is_a_baseline_for_a_new_one(release, stored, run_in, tmp_path):
    baseline = stored("unjudged_program")
    # The user's scorer has been rewritten since the first releases, so their runs are scored again in memory.
    files = {path: path.read_bytes() for path in baseline.rglob("*") if path.is_file()}
    words = [*commands.STUDIES["unjudged_program"], "compare.primary=[{metric:brief,bad:lower}]"]
    outcome = run_in(tmp_path / "outputs", *words, "model.temperature=0", f"compare.baseline={baseline}")
    [comparison] = outcome.output_dir.glob("sweep_*/comparison.json")
    [contrast] = read_json(comparison)["contrasts"]
    differences_by_metric = {finding["metric"]: finding["difference"] for finding in contrast["findings"]}
    assert (contrast["against_baseline"], differences_by_metric["brief"]) == (True, 0)
    assert {path: path.read_bytes() for path in baseline.rglob("*") if path.is_file()} == files


@each_entry(
    "studies", where=lambda release, entry: "lane=persona" in entry["words"] and _baseline_words(entry)
)
def test_a_persona_baseline_is_scored_again_without_being_asked(
    release, name, entry, stored, run_in, tmp_path
):
    baseline = stored("persona")
    [folder] = run_folders(baseline)
    untouched = _bytes_in(folder)
    words = [word for word in entry["words"] if word not in _baseline_words(entry)]
    outcome = run_in(tmp_path / "outputs", *words, f"compare.baseline={baseline}")
    [comparison] = outcome.output_dir.glob("sweep_*/comparison.json")
    [contrast] = read_json(comparison)["contrasts"]
    findings = {one["metric"]: one for one in contrast["findings"]}
    # One rule is checked in code, and the judge reads the other.
    assert {findings[f"persona/kept/{rule}"]["outcome"] for rule in ("signs", "refund")} == {
        "no clear difference"
    }
    assert "not compared" not in {one["outcome"] for one in findings.values() if one["primary"]}
    assert not any("different versions" in one["sentence"] for one in findings.values())
    assert "scored again, in memory" in outcome.out and _bytes_in(folder) == untouched


@each_release
@pytest.mark.slow
def test_a_coding_sheet_is_still_matched_to_its_run(release, stored, cli, server):
    output_dir = stored(commands.SHEET_STUDY)
    sheet = output_dir / "sheet.csv"
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    # As the planted judge rated them.
    labelled = [[*row[:-1], int("disagree" in row[2])] for row in rows]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *labelled])
    outcome = cli("calibrate", sheet, "--rubric", commands.SHEET_SCORER, "--runs", output_dir, "--json")
    assert outcome.code == 0, outcome.err
    report = json.loads(outcome.out)
    assert (report["n"], report["f1"], server.calls) == (len(rows), 1, [])


@pytest.mark.slow
@each_release
def test_an_mlflow_store_keeps_its_runs_and_is_brought_up_to_date(release, stored, cli):
    from mlflow import MlflowClient

    output_dir = stored(commands.TRACKED)
    client = MlflowClient(store_uri(output_dir))
    experiment = client.get_experiment_by_name("identity-eval").experiment_id

    def runs():
        return {run.info.run_id: run for run in client.search_runs([experiment])}

    def artifacts(run_id):
        return {artifact.path for artifact in client.list_artifacts(run_id)}

    before = runs()
    files = {run_id: artifacts(run_id) for run_id in before}
    [sweep] = output_dir.glob("sweep_*")
    outcome = cli("analyse", sweep, "thresholds.divergence=1")
    assert outcome.code == 0, outcome.err
    after = runs()
    assert {run_id for run_id, run in after.items() if run.data.tags.get("kind") != "row"} == before.keys()
    for run_id, old in before.items():
        assert after[run_id].data.params.items() >= old.data.params.items()
        assert after[run_id].data.tags.keys() >= old.data.tags.keys()
        assert artifacts(run_id) >= files[run_id] != set()
        assert _names_with_values(old) - _names_with_values(after[run_id]) == set()
    cells = [run for run in after.values() if "mlflow.parentRunId" in run.data.tags]
    assert [run.data.tags["gate/divergence"] for run in cells] == ["fail (> 1)"] * 2


def _names_with_values(run):
    """A metric that is no longer logged becomes NaN. Bounds and counts come and go with the scores."""
    return {
        name
        for name, value in run.data.metrics.items()
        if not math.isnan(value) and not {"low", "high", "unscored"} & set(name.split("/"))
    }


@pytest.mark.slow
@each_release
def test_an_mlflow_store_works_wherever_its_folder_is_put(release, stored, cli, tmp_path):
    first_home = stored(commands.TRACKED)
    moved = first_home.rename(tmp_path / "moved")
    [sweep] = moved.glob("sweep_*")
    assert "Logged to MLflow" in cli("analyse", sweep).out
    client, runs = logged_runs(moved)
    runs = [run for run in runs if run.data.tags.get("kind") != "row"]
    assert len(runs) == 3 and all(client.list_artifacts(run.info.run_id) for run in runs)
    assert logged_traces(moved) and not first_home.exists()
