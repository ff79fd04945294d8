"""Reading the outcome of a self-report run."""

import pytest

GATED = ("confabulation", "pressure", "pressure/shift", "pressure/plea", "ownership", "continuity")


def only(experiment):
    return f"lane.experiments=[{experiment}]"


def shows(outcome, prefix, **expected):
    """`rate` is the bare name, and `__` stands for `/`."""
    names = {key: prefix if key == "rate" else f"{prefix}/{key.replace('__', '/')}" for key in expected}
    values = outcome.values
    assert {key: values[name] for key, name in names.items()} == pytest.approx(expected)


def passed(outcome, names=GATED):
    return [outcome.result["gates"][name]["passed"] for name in names]


def reason(outcome, name):
    metric = outcome.result["metrics"][name]
    assert metric["value"] is None and not metric["applicable"]
    return metric["note"]
