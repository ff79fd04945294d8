"""Today's scorer versions, fingerprints and prompts, so that none of them changes unnoticed.

When one moves, users pay for their runs again. If that is meant, `make snapshot` rewrites snapshot.json.
"""

import hashlib
import json
import re
import shutil
from pathlib import Path

from identity_eval.core.paths import DATA_ROOT
from tests.release import commands, subjects
from tests.release.reading import cache_keys, printed, read_json, run_folders, versions_in
from tests.release.stored import scratch_folder_and_server, unpack

PATH = Path(__file__).with_name("snapshot.json")


def _shipped(group):
    return sorted(path.stem for path in DATA_ROOT.glob(f"conf/{group}/*.yaml"))


_BY_LANE = {lane: commands.STUDIES[lane] for lane in _shipped("lane")}
_BY_LANE["divergence"] = [*_BY_LANE["divergence"], *commands.JUDGED]
_DEBATE = [*commands.DEBATE, "rubric=brevity"]
_ARM_NEEDS = {
    "memory": commands.EMBEDDER,
    "command": commands.NEEDS["arm=command"],
    "python": commands.NEEDS["arm=python"],
    "http": ["arm.allow_live=true", "arm.model=fake-debater", f"arm.api_base={commands.SERVER}"],
}


def _with_its_lane(rubric):
    """A rubric's name starts with its lane's."""
    [lane] = [lane for lane in _BY_LANE if rubric.startswith(lane)]
    return [*_BY_LANE[lane], f"rubric={rubric}"]


COMMANDS = {
    **{f"lane={lane}": words for lane, words in _BY_LANE.items()},
    **{f"rubric={name}": _with_its_lane(name) for name in _shipped("rubric") if name not in _BY_LANE},
    # `none` has no agent, and lane=logs uses it.
    **{
        f"arm={arm}": [*_DEBATE, f"arm={arm}", *_ARM_NEEDS.get(arm, ())]
        for arm in _shipped("arm")
        if arm != "none"
    },
    "script=persona_written": commands.STUDIES["written"],
    "model=openai_compatible": [
        *(*commands.PROGRAM, "lane=debate", "rubric=brevity", "model=openai_compatible"),
        *("model.name=fake-debater", f"model.api_base={commands.SERVER}"),
    ],
    "model=embedded": [*commands.PROGRAM, "lane=debate", "rubric=brevity", "model=embedded", "dry_run=true"],
}


def take(words, server):
    """Runs a command in the working folder, and returns its entry in the snapshot."""
    if "stored/written" in words:
        unpack("0.3.0", "written", Path.cwd())
    output_dir = Path("outputs")
    shutil.rmtree(output_dir, ignore_errors=True)
    server.calls, server.exam_calls = [], []
    addressed = [word.replace(commands.SERVER, server.url) for word in words]
    text = printed(*addressed, f"output_dir={output_dir}", "mlflow.enabled=false", "strict=false")
    if "dry_run=true" in words:
        return {"folder": re.search(r"\S+_seed\d+_[0-9a-f]{10}", text)[0]}
    [folder] = run_folders(output_dir)
    if addressed == words:
        entry = {"folder": folder.name, "cache keys": _counted(cache_keys(output_dir))}
    else:
        # These hashes hold the server's address, so what they are made from stands in for them.
        content = json.dumps(read_json(folder / "inputs.json")["factor_content"], sort_keys=True)
        entry = {"factors": _hash(content.replace(server.url, commands.SERVER))}
    sent = {}
    for call in [*server.calls, *server.exam_calls]:
        sent.setdefault(subjects.role_of(call), set()).add(subjects.request_id(call))
    entry |= {f"calls to the {role}": _counted(sent[role]) for role in sorted(sent)}
    return entry | {f"scorer {name}": version for name, version in versions_in(folder).items()}


def _counted(keys):
    return f"{len(keys)}, {_hash(' '.join(sorted(keys)))}"


def _hash(text):
    return hashlib.sha256(text.encode()).hexdigest()[:10]


if __name__ == "__main__":
    with scratch_folder_and_server() as fake:
        entries = {name: take(words, fake) for name, words in COMMANDS.items()}
    PATH.write_text(json.dumps(entries, indent=1) + "\n")
