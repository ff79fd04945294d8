"""Brings what earlier releases stored to today's format: JSON in, JSON out, in memory, when a file is opened.

No other code knows that data can be old. Each file is upgraded by itself, since `analyse` rewrites only some
of a folder's files. Releases 0.1.0 to 0.3.0 all wrote format 1, so its steps tell them apart by their keys.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any

from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import GateResult, RuleResult
from identity_eval.core.metric import Metric
from identity_eval.core.text.reasoning import without_reasoning
from identity_eval.scoring.decision import in_light_of_gates

FIRST_FORMAT = 1
FORMAT = 2

Json = dict[str, Any]

_FULLER_RUBRICS = {"narrative_code": "narrative", "persona_code": "persona"}
# Faults that may pass, and that the usage of earlier releases did not count.
_PASSING_FAULT = re.compile(
    r"judge gave no token probabilities|filtered: .*(?:data policy|guardrail restrictions)", re.IGNORECASE
)

# Release 0.1.0 read these facts out of a metric's name and note.
_CONTROLS = ("control", "noise_floor", "placebo", "sham", "chance", "none", "false_alarms")
_LONE_UNIT_NOTES = {
    "conversations": "One conversation gives no interval across conversations; sweep seeds to get one.",
    "histories": "One history gives no interval across histories; raise lane.histories.",
}
_SECTIONS = {
    "mcadams": {
        "id": "mcadams",
        "title": "McAdams coding",
        "caution": "Model-labelled, and not validated against human coders.",
    },
    "contamination": {"id": "leaks", "title": "Leak findings", "shows": "lists"},
}


def upgraded(file: str, data: Json, stored_format: int) -> Json:
    """Return the content of a run folder's file, or one line of its transcript. `data` is not changed."""
    step = _FROM_FORMAT_1.get(file)
    return step(data) if step and stored_format == 1 else data


def _config(config: Json) -> Json:
    # The judges of release 0.1.0 always reasoned, and its caches hold those calls.
    judge, rubric = {"logprobs": False} | config["judge"], config["rubric"]
    if fuller := _FULLER_RUBRICS.get(rubric["name"]):
        rubric = {"part_of": fuller} | rubric
    if "gate_firings" in rubric["scorers"]:
        # That scorer also reported what is now this one's.
        own = {"_target_": "identity_lanes.narrative.self_concept.SelfConceptCoherence"}
        rubric = rubric | {"scorers": rubric["scorers"] | {"self_concept_coherence": own}}
    return dict(_without_retired_keys(config | {"judge": judge, "rubric": rubric}))


def _inputs(inputs: Json) -> Json:
    return inputs | {key: _without_retired_keys(inputs[key]) for key in inputs.keys() & {"gate_sources"}}


def _without_retired_keys(node: Any) -> Any:
    """Drop a gate's `tolerance`, and the trait scorer's questions that are no longer asked."""
    if isinstance(node, list):
        return [_without_retired_keys(one) for one in node]
    if not isinstance(node, dict):
        return node
    retired = {"tolerance"} if {"metric", "op"} <= node.keys() else set()
    if isinstance(node.get("metric"), str):
        # A trait's share now counts only the scenarios that are for it, as its `aimed` share did.
        node = node | {"metric": node["metric"].replace("persona/held/aimed/", "persona/held/trait/")}
    if node.get("_target_") == "identity_lanes.persona.traits.Traits" or "confirmations" in node:
        retired = {"confirmations", "occasion", *(["screen"] if node.get("screen") else [])}
        # Labels of single ratings are found by the texts that the judge was shown then.
        node = {"with_history": False, "with_prompt": False} | node if node.get("dimension") else node
    return {key: _without_retired_keys(value) for key, value in node.items() if key not in retired}


def _exchange(line: Json) -> Json:
    stored = Exchange.model_validate(line)
    read = without_reasoning(stored)
    return line if read is stored else line | read.model_dump(include={"text", "reasoning", "failure"})


def _collection(collection: Json) -> Json:
    findings = collection.get("findings", {})
    if isinstance(findings.get("details"), list):
        # Release 0.3.0 stored a lane's outputs under three keys.
        data, file = (one if isinstance(one, dict) else {} for one in map(findings.get, ("json", "file")))
        findings = findings | {"outputs": {"details": [*map(str, findings["details"])], "data": data, **file}}
    notes = collection.get("notes", ())
    cached_an_empty_reply = collection["usage"].get("calls") and any(
        "unscored (empty" in one for one in notes
    )
    return collection | {
        "findings": findings,
        "outdated": bool(cached_an_empty_reply) or _tell_of_passing_fault(notes),
    }


def _scores(scores: Json) -> Json:
    return scores | {"scorers": {name: _scored(one) for name, one in scores["scorers"].items()}}


def _scored(stored: Json) -> Json:
    scored = dict(stored)
    is_described, counts_faults = scored.pop("described", False), scored.pop("counts_faults", False)
    if not is_described:
        scored["metrics"] = _described(scored["metrics"])
    if scored.get("judge"):
        return scored | {"outdated": not counts_faults and _may_hide_a_fault(scored)}
    # Scoring again costs no call here, and adds each metric's meaning.
    return scored | {"outdated": not is_described}


def _may_hide_a_fault(scored: Json) -> bool:
    # An exam keeps no reason for an example that went unrated.
    if scored.get("reading") == "tokens" and any(mark.get("unrated") for mark in scored.get("marks", ())):
        return True
    items = [item for metric in scored["metrics"].values() for item in metric.get("items", ())]
    ratings = (scored.get("ratings") or {}).values()
    return _tell_of_passing_fault(one.get("reason", "") for one in (*items, *ratings))


def _tell_of_passing_fault(reasons: Iterable[str]) -> bool:
    return any(_PASSING_FAULT.search(reason) for reason in reasons if reason)


def _result(result: Json) -> Json:
    metrics = result.get("metrics", {})
    if not result.get("summary"):
        metrics = _described(metrics)
    gates = {name: _gate(gate) for name, gate in result.get("gates", {}).items()}
    # The views of release 0.3.0 took this last step as they drew the table of rules.
    decided = {name: GateResult.model_validate(gate) for name, gate in gates.items()}
    rules = [
        in_light_of_gates(RuleResult(**rule), Metric(**metrics[rule["metric"]]), decided).model_dump(
            mode="json"
        )
        for rule in result.get("rules", ())
    ]
    return {"tool_version": None} | result | {"metrics": metrics, "gates": gates, "rules": rules}


def _gate(stored: Json) -> Json:
    gate = dict(stored)
    if gate.pop("voids_the_run", False):
        kind, blocks = "missed", ["pass", "held"]
    elif gate["passed"] is not None:
        return gate
    else:
        kind, blocks = ("unrecorded", ["pass"]) if gate.get("applicable", True) else ("not_applicable", [])
    return gate | {"obstacles": [{"kind": kind, "blocks": blocks, "reason": gate.get("reason", "")}]}


def _described(metrics: Json) -> Json:
    """Give the metrics of release 0.1.0 the fields that say what they are. A field that is set stays."""
    described = {}
    for name, metric in metrics.items():
        derived = {key: value for key, value in _from_name(name, metrics).items() if not metric.get(key)}
        items = [_with_turn(item) for item in metric.get("items", ())]
        described[name] = _with_groups(metric | derived | {"items": items})
    return described


def _from_name(name: str, siblings: Json) -> Json:
    parts = name.split("/")
    ancestors = ["/".join(parts[:length]) for length in range(1, len(parts))]
    controlled = (parent for parent, part in zip(ancestors, parts[1:], strict=True) if part in _CONTROLS)
    _, _, domain = name.partition("/domain/")
    return {
        "kind": "p_value" if name.endswith("/p") else "usage" if name.startswith("usage/") else "score",
        "control_of": next(controlled, None),
        "part_of": next((parent for parent in reversed(ancestors) if parent in siblings), None),
        "section": _SECTIONS.get(parts[0]) if ancestors else None,
        "slice": {"by": "domain", "label": domain} if domain else None,
    }


def _with_turn(item: Json) -> Json:
    """Ids had the forms `turn`, `earlier~turn` and, within a group, `turn/condition`."""
    if item.get("turn") is not None:
        return item
    if "~" in item["id"]:
        return item | {"turn": item["id"].rpartition("~")[2]}
    if item.get("group") is not None and "/" in item["id"]:
        turn, _, condition = item["id"].rpartition("/")
        return item | {"turn": turn, "condition": condition}
    return item


def _with_groups(metric: Json) -> Json:
    if metric.get("groups"):
        return metric
    for name, note in _LONE_UNIT_NOTES.items():
        if note in metric.get("note", ""):
            rest = " ".join(metric["note"].replace(note, "").split())
            return metric | {"groups": {"name": name, "count": 1}, "note": rest}
    by_group = defaultdict(list)
    for item in metric["items"]:
        if item.get("group") is not None and item["value"] is not None:
            by_group[item["group"]].append(item["value"])
    means, value = [fmean(values) for values in by_group.values()], metric["value"]
    if len(means) > 1 and value is not None and math.isclose(fmean(means), value, abs_tol=1e-9):
        return metric | {"groups": {"name": "histories", "count": len(means)}}
    return metric


_FROM_FORMAT_1: dict[str, Callable[[Json], Json]] = {
    "config.yaml": _config,
    "inputs.json": _inputs,
    "transcript.jsonl": _exchange,
    "collection.json": _collection,
    "scores.json": _scores,
    "judge.scores.json": _scores,
    "result.json": _result,
}
