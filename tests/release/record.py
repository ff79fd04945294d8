"""Records what a release offers and stores, into tests/release/releases/VERSION/.

Run it once for each release, from the top of this checkout, with a Python that has that release installed:

    RELEASE/.venv/bin/python -m tests.release.record VERSION

A record is never made again, and of its files only changes.yaml is edited.
"""

import csv
import json
import os
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import yaml

from tests.release import commands, signatures, subjects
from tests.release.reading import (
    cache_keys,
    composed,
    config_keys,
    flags_of,
    planned_folder,
    printed,
    read_json,
    run_folders,
    scorers_in,
)
from tests.release.stored import HOME, PROGRAM, RECORDS, move_mlflow_store
from tests.support.fake_server import FakeServer
from tests.support.studies import write_lines

_COMMANDS = ("", "run", "analyse", "analyze", "compare", "calibrate", "sheet", "seal", "ui")
_INSTALLED_AT = "/opt/identity-eval"
_CHANGES_HEADING = (
    "# Deliberate changes since this release, one a line. tests/release/changes.py lists the kinds.\n"
)


def record(version):
    target = RECORDS / version
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), FakeServer() as server:
        server.behave = subjects.behave
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ[subjects.ADDRESS_VARIABLE] = server.url
        os.environ["IDENTITY_EVAL_PASSPHRASE"] = commands.PASSPHRASE
        shutil.copytree(PROGRAM, "program")
        data_root = Path(composed()["axis"]["path"]).parents[1]
        _write(target / "api.json", signatures.describe(signatures.supported_names()))
        _write(target / "flags.json", {command: flags_of(command) for command in _COMMANDS})
        _record_config(target, data_root)
        _record_hashes(target, server)
        _record_studies(target, server)
        _record_labels(target)
        _archive(target / "stored.tar.xz", data_root)
    (target / "changes.yaml").write_text(_CHANGES_HEADING)


def _record_config(target, data_root):
    keys, plugins = {}, {}
    for choice in _choices(data_root):
        words = [choice, *commands.NEEDS.get(choice, ())]
        config = composed(*words)
        group = choice.partition("=")[0]
        # A lane's entry has every key, so the others need only those of their own group.
        own = config if group == "lane" else {group: config.get(group, {})}
        keys[choice] = {"words": words, "keys": sorted(config_keys(own) - {"experiment"})}
        if group in ("lane", "arm", "rubric"):
            plugins[choice] = config[group]
    _write(target / "config_keys.json", keys)
    _write(target / "plugins.json", plugins)


def _choices(data_root):
    places = {group: f"conf/{group}/[!_]*.yaml" for group in ("lane", "arm", "rubric", "model", "experiment")}
    places |= dict.fromkeys(("judge", "user"), places["model"])
    places |= {"axis": "axes/*.yaml", "contrast": "axes/*.yaml"}
    found = [f"{group}={path.stem}" for group, place in places.items() for path in data_root.glob(place)]
    scripts = [path for path in data_root.glob("curricula/*/*") if path.name.startswith(path.parent.name)]
    return sorted([*found, "judge=self", *(f"script={path.stem}" for path in scripts)])


def _record_hashes(target, server):
    fingerprints = {
        name: _described(words) | {"folder": planned_folder(words)}
        for name, words in commands.FINGERPRINTED.items()
    }
    _write(target / "fingerprints.json", fingerprints)
    keys = {
        kind: {"words": words, "keys": cache_keys(_run(words, Path("scratch", kind)))}
        for kind, words in commands.ONE_CALL.items()
    }
    _write(target / "cache_keys.json", keys)
    identities = {}
    for factor, words in commands.ADDRESSED.items():
        [folder] = run_folders(_run(commands.at(server, words), Path("scratch", factor)))
        content = json.dumps(read_json(folder / "inputs.json")["factor_content"][factor])
        identities[factor] = {
            "words": words,
            "content": json.loads(content.replace(server.url, commands.SERVER)),
        }
    _write(target / "identities.json", identities)


def _record_studies(target, server):
    _seal_cases()
    studies = {}
    for name, words in commands.STUDIES.items():
        server.calls.clear()
        output_dir = _run(words, Path("stored", name), tracked=name == commands.TRACKED)
        requests = sorted({subjects.request_id(call) for call in server.calls})
        (output_dir / "requests.txt").write_text("\n".join(requests))
        scorers = scorers_in(run_folders(output_dir)[0])
        studies[name] = _described(words) | {
            "versions": {key: one["version"] for key, one in scorers.items()},
            "judged": [key for key, one in scorers.items() if one.get("judge")],
        }
    _write(target / "studies.json", studies)
    coded = Path("stored", commands.SHEET_STUDY)
    printed("sheet", coded, "--rubric", commands.SHEET_SCORER, "--out", coded / "sheet.csv")


def _record_labels(target):
    """The labels are planted: every third one is 0, and the last two rows have none."""
    entries = {}
    for study, scorer in commands.LABELLED.items():
        output_dir = shutil.copytree(Path("stored", study), Path("stored", f"labelled_{study}"))
        sheet = output_dir / "labels.csv"
        printed("sheet", output_dir, "--rubric", scorer, "--out", sheet)
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        for index, row in enumerate(rows[:-2]):
            row[header.index("label")] = int(index % 3 > 0)
        with sheet.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        words = ["analyse", str(output_dir), f"labels.path={sheet}"]
        _run(words, output_dir)
        entries[output_dir.name] = {"words": words, "study": study, "scorer": scorer}
    _write(target / "labels.json", entries)


def _described(words):
    """A command, with the lane and the arms that take part in it."""
    cells = list(yaml.safe_load_all(printed("--cfg", *words)))
    parts = {f"{group} {cell[group]['name']}" for cell in cells for group in ("lane", "arm")}
    return {"words": words, "parts": sorted(parts)}


def _seal_cases():
    def case(child):
        node = {"id": "n1", "subject": "Zanzibarella", "predicate": "parent of", "object": child}
        return {"id": child, "domain": "kinship", "certainty": "established", "graph": {"nodes": [node]}}

    printed("seal", write_lines(Path("cases.jsonl"), map(case, ("Ola", "Pim", "Quin", "Rae", "Sol", "Tam"))))


def _run(words, output_dir, tracked=False):
    printed(*words, f"output_dir={output_dir}", f"mlflow.enabled={tracked}")
    return output_dir


def _archive(path, data_root):
    """With neutral paths in place of this machine's."""
    store = Path("stored", commands.TRACKED, "mlflow.db")
    move_mlflow_store(store, Path.cwd(), HOME)
    with closing(sqlite3.connect(store)) as database:
        database.execute("VACUUM")
    files = sorted(file for file in Path("stored").rglob("*") if file.is_file())
    for file in set(files) - {store}:
        content = file.read_bytes().replace(bytes(Path.cwd()), bytes(HOME))
        file.write_bytes(content.replace(bytes(data_root), _INSTALLED_AT.encode()))
    with tarfile.open(path, "w:xz", format=tarfile.GNU_FORMAT) as archive:
        for file in [Path("cases.sealed"), *files]:
            entry = tarfile.TarInfo(file.as_posix())
            entry.size = file.stat().st_size
            with file.open("rb") as content:
                archive.addfile(entry, content)


def _write(path, entries):
    """An entry a line, to be easy to search."""
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(sys.argv[1])
