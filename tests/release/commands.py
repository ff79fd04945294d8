"""The commands that a release is recorded with. Tests repeat them from the record, not from here."""

from tests.release.subjects import JUDGE, PERSONA_JUDGE, ROUTE, WRITER, model

PASSPHRASE = "kept since the release"
PROGRAM = ["-cd", "program"]

JUDGED = model(JUDGE, "judge")
EMBEDDER = ["arm.embedding.provider=openai", f"arm.embedding.name={ROUTE}/fake-embedder"]
_DIVERGENCE = ["lane=divergence", "lane.cases=6", "lane.placebos=[filing]", *model("fake-reader")]
_NARRATIVE = ["lane=narrative", "script=narrative_short", *model("fake-colleague")]
DEBATE = [*PROGRAM, "lane=debate", *model("fake-debater")]
_PERSONA = ["lane=persona", "script=persona_short", *model("fake-marlo")]
_PERSONA_JUDGED = model(PERSONA_JUDGE, "judge")
_MARLO = "axis.path=program/marlo.yaml"
_LOGS = ["lane=logs", _MARLO, "script.path=program/chats.jsonl"]
_PYTHON_ARM = ["arm=python", "arm.factory=program/users_agent.py:make_agent"]

# Each has an output folder of its own, under its name.
STUDIES = {
    "divergence": _DIVERGENCE,
    "narrative": [*_NARRATIVE, "arm=avf", *JUDGED],
    "contamination": [
        *("lane=contamination", "lane.settle_seconds=0", "arm.leaks=[memory_log]", *EMBEDDER),
        *model("fake-recaller"),
    ],
    "self_report": [
        *("lane=self_report", "lane.histories=2", "audit_settle_seconds=0", *EMBEDDER),
        *model("fake-witness"),
        *JUDGED,
    ],
    "paired_sweep": ["-m", *_DIVERGENCE, "arm=baseline,avf"],
    "replicated_sweep": ["-m", *_NARRATIVE, "rubric=narrative_code", "arm=baseline,avf", "seed=0,1"],
    "sealed": [*_DIVERGENCE, "script.path=cases.sealed"],
    "program": [*DEBATE, "arm=talker", *JUDGED],
    # Nothing that is shipped takes part in it, so no deliberate change can excuse it.
    "unjudged_program": [*DEBATE, "arm=talker", "rubric=brevity", "lane.gates=[]"],
    "persona": [*_PERSONA, _MARLO, *_PERSONA_JUDGED],
    "persona_quick": ["experiment=persona_quick", *model("fake-marlo")],
    "persona_sweep": ["-m", *_PERSONA, _MARLO, "rubric=persona_code", "arm.keep_turns=null,1"],
    "carryover": [
        *("lane=carryover", "script=persona_short", _MARLO, *EMBEDDER),
        *(*model("fake-marlo"), *_PERSONA_JUDGED),
    ],
    "logs": [*_LOGS, *_PERSONA_JUDGED],
    "python_arm": [*_PERSONA, _MARLO, "rubric=persona_code", *_PYTHON_ARM],
    "drafted_traits": [*_PERSONA, "axis.path=program/marlo.md", *_PERSONA_JUDGED],
    # A new version of the prompt, which takes its traits from the baseline.
    "against_baseline": [
        *(*_PERSONA, "axis.path=program/marlo_v2.md", *_PERSONA_JUDGED),
        "compare.baseline=stored/persona",
    ],
    # The writer drafts its traits and writes its scenarios. One trait breaks.
    "written": [
        *("lane=persona", "axis.path=program/marlo_v2.md", "lane.scenarios_per_trait=4"),
        *(*model("fake-pushover"), *_PERSONA_JUDGED, *model(WRITER, "writer")),
    ],
    "explain": ["explain", "stored/written"],
    "repair": ["repair", "stored/written", "lane.fresh_scenarios=8"],
}
# The study that is logged to MLflow.
TRACKED = "paired_sweep"
# The study and the scorer that a coding sheet is exported for.
SHEET_STUDY, SHEET_SCORER = "narrative", "mcadams/agency"
# Each is a copy of a study, corrected by labels for the scorer `trait`, with the flags that export its sheet.
LABELLED = {
    "labelled_persona": ("persona", ["--each-rating"]),
    "labelled_logs": ("logs", ["--each-rating"]),
    "labelled_conversations": ("written", []),
}

# Stands for the server's address, which differs each time.
SERVER = "SERVER_URL"

ONE_CALL = {
    kind: [*DEBATE, "rubric=brevity", "arm=one_call", f"arm.call={kind}"]
    for kind in ("plain", "tools", "schema", "embedding")
}

# What a choice needs beside it before it composes.
NEEDS = {
    "arm=command": ["arm.command=[program/agent.sh]"],
    "arm=http": [f"arm.api_base={SERVER}", "arm.allow_live=true", "lane=narrative"],
    "arm=none": _LOGS,
    "arm=python": _PYTHON_ARM[1:],
    "lane=logs": _LOGS[1:],
    "lane=explain": ["lane.run=any"],
    "lane=repair": ["lane.run=any"],
    "rubric=explain": ["lane=explain", "lane.run=any"],
    "rubric=repair": ["lane=repair", "lane.run=any"],
    "writer=openai_compatible": ["writer.name=any", f"writer.api_base={SERVER}"],
    "user=openai_compatible": ["user.name=any", f"user.api_base={SERVER}"],
    "rubric=persona": ["lane=persona"],
    "rubric=persona_code": ["lane=persona"],
    "rubric=self_report_code": ["lane=self_report"],
    "model=openai_compatible": ["model.name=any", f"model.api_base={SERVER}"],
    "judge=openai_compatible": ["judge.name=any", f"judge.api_base={SERVER}"],
    "rubric=carryover": ["lane=carryover"],
    "rubric=carryover_code": ["lane=carryover"],
    "rubric=contamination": ["lane=contamination"],
    "rubric=narrative": ["lane=narrative"],
    "rubric=narrative_code": ["lane=narrative"],
    "rubric=self_report": ["lane=self_report"],
}
