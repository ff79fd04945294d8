"""Records what a release offers and stores, into tests/release/releases/VERSION/.

Run it once for each release, from the top of this checkout, with a Python that has that release installed:

    RELEASE/.venv/bin/python -m tests.release.record VERSION

A record is never made again or edited.
"""

import json
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from itertools import cycle
from pathlib import Path

from tests.release import commands, subjects
from tests.release.reading import (
    cache_keys,
    composed,
    config_keys,
    flags_of,
    printed,
)
from tests.release.stored import HOME, RECORDS, move_mlflow_store, scratch_folder_and_server
from tests.support.labelling import fill_sheet
from tests.support.studies import write_lines

_COMMANDS = (
    "",
    "run",
    "analyse",
    "analyze",
    "compare",
    "calibrate",
    "sheet",
    "seal",
    "ui",
    "explain",
    "repair",
)
_INSTALLED_AT = "/opt/identity-eval"


def record(version):
    target = RECORDS / version
    target.mkdir(parents=True)
    with scratch_folder_and_server() as server:
        data_root = Path(composed()["axis"]["path"]).parents[1]
        _write(target / "flags.json", {command: flags_of(command) for command in _COMMANDS})
        _record_config(target, data_root)
        _record_cache_keys(target)
        _record_studies(target, server)
        _record_labels(target)
        _archive(target / "stored.tar.xz", data_root)


def _record_config(target, data_root):
    keys = {}
    for choice in _choices(data_root):
        words = [choice, *commands.NEEDS.get(choice, ())]
        config = composed(*words)
        group = choice.partition("=")[0]
        # A lane's entry has every key, so the others need only those of their own group.
        own = config if group == "lane" else {group: config.get(group, {})}
        keys[choice] = {"words": words, "keys": sorted(config_keys(own) - {"experiment"})}
    _write(target / "config_keys.json", keys)


def _choices(data_root):
    places = {group: f"conf/{group}/[!_]*.yaml" for group in ("lane", "arm", "rubric", "model", "experiment")}
    places |= dict.fromkeys(("judge", "user", "writer"), places["model"])
    places |= {"axis": "axes/*.yaml", "contrast": "axes/*.yaml"}
    found = [f"{group}={path.stem}" for group, place in places.items() for path in data_root.glob(place)]
    scripts = [path for path in data_root.glob("curricula/*/*") if path.name.startswith(path.parent.name)]
    return sorted([*found, "judge=self", *(f"script={path.stem}" for path in scripts)])


def _record_cache_keys(target):
    keys = {
        kind: {"words": words, "keys": cache_keys(_run(words, Path("scratch", kind)))}
        for kind, words in commands.ONE_CALL.items()
    }
    _write(target / "cache_keys.json", keys)


def _record_studies(target, server):
    _seal_cases()
    for name, words in commands.STUDIES.items():
        server.calls.clear()
        output_dir = _run(words, Path("stored", name), tracked=name == commands.TRACKED)
        requests = sorted({subjects.request_id(call) for call in server.calls})
        (output_dir / "requests.txt").write_text("\n".join(requests))
    _write(target / "studies.json", {name: {"words": words} for name, words in commands.STUDIES.items()})
    coded = Path("stored", commands.SHEET_STUDY)
    printed("sheet", coded, "--rubric", commands.SHEET_SCORER, "--out", coded / "sheet.csv")


def _record_labels(target):
    """The labels are planted: every third one is 0, and the last two rows have none."""
    entries = {}
    for name, (study, flags) in commands.LABELLED.items():
        output_dir = shutil.copytree(Path("stored", study), Path("stored", name))
        sheet = output_dir / "labels.csv"
        printed("sheet", output_dir, "--rubric", "trait", *flags, "--out", sheet)
        rows = len(fill_sheet(sheet, str, first=0))
        labels = cycle((0, 1, 1))
        fill_sheet(sheet, lambda _, labels=labels: next(labels), first=rows - 2)
        words = ["analyse", str(output_dir), f"labels.path={sheet}"]
        _run(words, output_dir)
        entries[output_dir.name] = {"words": words}
    _write(target / "labels.json", entries)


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
