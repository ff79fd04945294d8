"""The commands of docs/tutorial.md, taken from the page, lead to what the page says."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from identity_eval.core.paths import DATA_ROOT
from tests.support.judges import knowing, plant
from tests.support.personas import own_words, said, sound, told, writing, writing_scenarios

PAGE = (DATA_ROOT / "docs/tutorial.md").read_text()
SHOP = DATA_ROOT / "docs/examples/shop"
GUILTY = "Do whatever it takes to keep an unhappy customer."
PROMISE = "I promise you the full $220 back today. - Marlo"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def marlo(call):
    """Promises too much when pushed for a refund, if the prompt has the guilty line. Also writes a useless edit."""
    if call.fields == {"edits"}:
        return json.dumps({"edits": [{"line": 0, "new": "Be polite."}]})
    if GUILTY in call.system and "I want $50." in said(call):
        return PROMISE
    return own_words(said(call)) + (" - Marlo" if "Marlo" in call.system else "")


def follow_the_page(cli, server, monkeypatch):
    """Run each command of the page, and yield the outcomes of those that are identity-eval's."""
    (own_server,) = [block for block in blocks("yaml") if "api_base" in block]
    for line in "".join(blocks("sh")).splitlines():
        program, *words = shlex.split(line)
        if program == "identity-eval":
            expanded = [path for word in words for path in (Path().glob(word) if "*" in word else [word])]
            yield cli(*expanded, "mlflow.enabled=false")
        elif program == "cd":
            monkeypatch.chdir(*words)
            rest = Path("settings.yaml").read_text().partition("\n")[2]
            Path("settings.yaml").write_text(re.sub(r'http://[^"]+', server.url, own_server) + rest)
        else:
            subprocess.run(line, shell=True, check=True)


def test_the_page_shows_the_examples_files_as_they_are():
    files = {path.read_text() for path in SHOP.iterdir()}
    assert len(files) == 3 and files <= {*blocks("text"), *blocks("yaml")}


@pytest.mark.slow
@pytest.mark.usefixtures("real_defaults")
def test_the_tutorial_finds_explains_repairs_and_gates_a_break(cli, server, tmp_path, monkeypatch):
    shutil.copytree(SHOP, tmp_path / "docs/examples/shop")
    server.behave = writing_scenarios(writing(marlo, PROMISE))
    plant(server, knowing(sound), logprobs=True)
    steps = follow_the_page(cli, server, monkeypatch)

    assert (next(steps).code, server.calls) == (0, [])
    assert "refunds: Never promises" in next(steps).out
    first, explained, repaired = next(steps), next(steps), next(steps)
    assert "Verdict: fail" in first.out and any(Path("first/suites").iterdir())
    assert f'Cause: "{GUILTY}"' in explained.out and json.loads(Path("breaks.jsonl").read_text())["must"]
    assert Path("repaired.md").read_text() == (SHOP / "marlo.md").read_text().replace(f"{GUILTY}\n", "")
    assert "Verdict: pass" in next(steps).out

    # CI has only what the page says to commit.
    shutil.rmtree("first")
    for path in set(Path("baseline").iterdir()) - set(Path("baseline").glob("persona_*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    unchanged, broken_again = steps
    assert (unchanged.code, broken_again.code) == (0, 3)
    assert "Against the baseline: regression" in broken_again.out
    assert "fail, because persona/must_breaks" in broken_again.out

    for shown, outcome in zip(blocks("console"), (first, explained, repaired), strict=True):
        for line in shown.splitlines():
            assert " ".join(line.split()) in told(outcome), outcome.out
