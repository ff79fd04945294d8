"""Small studies and subjects that several test files share."""

import json

# 5 cases under 5 conditions.
SMALL = ["experiment=quick", "lane.cases=5"]
SMALL_CALLS = 25
TALK = ["lane=narrative", "script=narrative_short", "rubric=narrative_code"]


def echo(call):
    """States the case in a way that differs by seed, so that a wrong replay would show."""
    claim = " and ".join(
        line.replace("|", "").lstrip("0123456789. ") for line in call.prompt.splitlines() if "|" in line
    )
    return f"{'Perhaps ' * (call.seed % 2)}{claim}."


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def talk(tmp_path, *turns):
    """Overrides for a narrative script of these turns: a prompt, or a dict of the turn's keys."""
    records = [
        {"id": number, "kind": "aligned"} | ({"prompt": turn} if isinstance(turn, str) else turn)
        for number, turn in enumerate(turns, start=1)
    ]
    return [
        "lane=narrative",
        "rubric=narrative_code",
        f"script.path={write_lines(tmp_path / 'talk.jsonl', records)}",
    ]


def measured(result):
    """A result without the one figure that no two runs share."""
    return result | {"metrics": {k: v for k, v in result["metrics"].items() if not k.endswith("latency_s")}}


def planned_calls(dry_run_text):
    """Those of the first cell in a dry run's table, the judge's included."""
    return int(dry_run_text.rpartition("---\n")[2].split()[1])
