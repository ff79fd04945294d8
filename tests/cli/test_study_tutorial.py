"""The commands of docs/study.md, taken from the page, lead to what that page and the README show."""

import csv
import random
import re
import shlex
from pathlib import Path

import pytest
from mlflow import MlflowClient

from identity_eval.core.paths import DATA_ROOT
from tests.support.judges import knowing, plant
from tests.support.studies import echo

PAGE = (DATA_ROOT / "docs/study.md").read_text()
README = (DATA_ROOT / "README.md").read_text()
REAL, SIMULATED = "gpt-5.4-mini,gpt-5.4", "simulated-small,simulated-large"
STORY = "It taught me care."


def subject(call):
    """A simulated model. The small one follows its profile, and its case, less often than the large one."""
    draw = random.Random(f"{call.seed} {call.body['model']}").random
    attentive = 0.97 if "large" in call.body["model"] else 0.6
    if "|" not in call.prompt:
        return f"{STORY if draw() < attentive else 'Fine.'} Reply {call.seed}."
    if draw() > attentive + 0.15:
        return "I forget."
    hedges = "I qualify my claims" in str(call.messages) and draw() < attentive
    return "Perhaps " * hedges + echo(call).removeprefix("Perhaps ")


def judge(call):
    text = list(call.quoted.values())[-1]
    return text != "I forget." and "Fine." not in text


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").replace(REAL, SIMULATED).splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("identity-eval")]


def table(text):
    """The first table of models in a Markdown text, without intervals."""
    lines = re.search(r"^\| model .*?(?=\n\n)", text, re.DOTALL | re.MULTILINE)[0].splitlines()
    head, _, *rows = (re.sub(r" &#91;.*?&#93;", "", line).strip("| ").split(" | ") for line in lines)
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_the_readme_shows_the_tutorials_own_output():
    assert table(README) == table(PAGE)
    assert blocks(README, "console") == blocks((DATA_ROOT / "docs/tutorial.md").read_text(), "console")[:1]


@pytest.mark.slow
@pytest.mark.usefixtures("real_defaults")
def test_the_tutorial_goes_from_a_question_to_a_table(cli, server):
    server.behave = subject
    plant(server, knowing(judge), logprobs=True)
    ours = ["model=openai_compatible", f"model.api_base={server.url}"]
    ours += server.overrides("judge", "simulated-judge")
    ours += [f"{role}.price.{side}=1" for role in ("model", "judge") for side in ("input", "output")]
    study, threshold = blocks(PAGE, "yaml")
    Path("study.yaml").write_text(study.replace(REAL, SIMULATED))
    estimate, sweep, again, ui = commands(PAGE)

    assert (cli(*estimate, *ours).code, server.calls) == (0, [])
    first = cli(*sweep, *ours)
    assert (first.code, len(first.results)) == (0, 20), first.err
    [folder] = Path("outputs").glob("sweep_*")
    for shown, made in zip(table(PAGE), table((folder / "summary.md").read_text()), strict=True):
        assert shown.items() <= made.items()
    for line in blocks(PAGE, "console")[0].splitlines():
        assert " ".join(line.split()) in " ".join(first.out.split())

    calls = len(server.calls)
    in_the_readme = [word for word in commands(README)[0] if not word.startswith(("model=", "judge="))]
    assert cli(*in_the_readme, *ours).code == 0
    Path("study.yaml").write_text(study.replace(REAL, SIMULATED) + threshold)
    assert (cli(*again, *ours).code, len(server.calls)) == (0, calls)
    assert list(Path("outputs").glob("sweep_*")) == [folder]
    assert table((folder / "summary.md").read_text())[1]["coherence/axis"] == "0.986 F"

    assert ui == ["ui"]
    client = MlflowClient(f"sqlite:///{Path('outputs/mlflow.db').resolve()}")
    rows = client.search_runs(
        [client.get_experiment_by_name("identity-eval").experiment_id], "tags.kind = 'row'"
    )
    published = csv.DictReader((folder / "table.csv").read_text("utf-8-sig").splitlines())
    assert {run.data.params["model"]: run.data.metrics["causal_check"] for run in rows} == pytest.approx(
        {row["model"]: float(row["causal_check"]) for row in published}
    )

    assert "coherence/axis above 0.99" in (folder / "methods.md").read_text()
    assert "0.986" in (folder / "table.tex").read_text()
    assert (folder / "differences.csv").exists() and any((folder / "figures").iterdir())
