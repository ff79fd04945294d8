"""Run folders with planted scores, written without running anything."""

import json
from functools import cache

from identity_eval.compare.runs import StoredRun
from identity_eval.config.compose import Sources, composing
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.core.schema import digest
from identity_eval.personas.profile import Profile
from identity_eval.report.html.transcripts import ShownReplies
from identity_eval.stats.estimates import proportion
from identity_eval.store.folder import Inputs, RunFolder, Scored
from identity_eval.store.result import Result

FACTORS = {
    "lane": "narrative",
    "model": "fake",
    "arm": "baseline",
    "axis": "blunt",
    "contrast": None,
    "script": "short",
    "rubric": "narrative",
    "judge": None,
    "probes": "inline",
    "seed": 0,
}
PRIMARY = [{"metric": "score", "bad": "lower"}]


@cache
def _config():
    with composing(Sources(("lane=narrative", "rubric=narrative_code", "mlflow.enabled=false"))) as composer:
        return composer.cells()[0]


def store(
    out,
    metrics,
    *,
    content=None,
    loaded="",
    version="1",
    replies=(),
    primary=PRIMARY,
    result=None,
    described=False,
    reading=None,
    settings=None,
    **factors,
):
    """`metrics` holds numbers or `Metric`s. With a `judge`, it made them all.

    Unless `described`, they are stored as the first release stored them.
    """
    factors, result = FACTORS | factors, {"status": "complete"} | (result or {})
    meaning = {key: factors[key] for key in FACTORS} | (content or {})
    fingerprint = digest(factors, meaning, loaded, version, reading)
    folder = RunFolder(out / f"{factors['arm']}_seed{factors['seed']}_{fingerprint[:10]}")
    folder.path.mkdir(parents=True)
    inputs = Inputs(
        fingerprint=fingerprint,
        factors=factors,
        factor_content=meaning,
        axis=Profile(name="blunt"),
        script={"teaching": loaded},
        notes=(),
        sealed=result.get("sealed", False),
        tool_names=(),
        gate_sources=_config().gate_sources,
    )
    config = _config().values | {"compare": _config().values["compare"] | {"primary": primary}}
    config |= settings or {}
    # JSON is YAML too, and much quicker to write.
    (folder.path / "config.yaml").write_text(json.dumps(config))
    (folder.path / "inputs.json").write_text(inputs.model_dump_json())
    (folder.path / "transcript.jsonl").write_text("".join(json.dumps(reply) + "\n" for reply in replies))
    metrics = {name: m if isinstance(m, Metric) else Metric(value=m, n=10) for name, m in metrics.items()}
    judge = factors["judge"]
    scored = Scored(
        version=version,
        judge=judge,
        judge_settings=judge and {"name": judge},
        reading=reading,
        metrics=metrics,
    )
    folder.write_scores({"planted": scored})
    folder.write_result(Result(factors=factors, metrics=metrics, summary=("Planted.",) * described, **result))
    if not described:
        _as_first_stored(folder.path)
    return folder.path


def _as_first_stored(path):
    for file in (*path.glob("*scores.json"), path / "result.json"):
        stored = json.loads(file.read_text()) | {"format": 1}
        stored.pop("summary", None)
        file.write_text(json.dumps(stored))


def store_seeds(out, values, first_seed=0, **options):
    return [
        store(out, {"score": value}, seed=seed, **options) for seed, value in enumerate(values, first_seed)
    ]


def cases(*values):
    return proportion(Item(id=f"c{index}", value=value) for index, value in enumerate(values))


def comparison_in(out):
    (path,) = out.glob("sweep_*/comparison.json")
    return json.loads(path.read_text())


def finding_in(out, metric="score"):
    """Insists on exactly one comparison."""
    (contrast,) = comparison_in(out)["contrasts"]
    return next(finding for finding in contrast["findings"] if finding["metric"] == metric)


def marked_as_failed(outcome):
    """Return the conversations that a run's report calls failed, and the replies that it marks."""
    shown = ShownReplies(StoredRun.load(RunFolder(outcome.folder)))
    failed = {one.name for one in shown.dialogues if one.labels["outcome"] == ["failed"]}
    return failed, [one.exchange for one in shown.transcript.replies if one.failures]
