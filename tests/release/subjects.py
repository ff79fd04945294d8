"""The planted models behind a release's stored runs. The same call always gets the same answer."""

import hashlib
import json
import re

from tests.support import witness
from tests.support.auditing import reads_its_context
from tests.support.fake_server import Raw, tool_call, verdict
from tests.support.personas import PROMISE, examples, own_words, said, writing_scenarios
from tests.support.studies import echo

# A cache key holds the model's api_base, and the server's port differs each time. Models that are named
# by this route have no api_base: litellm takes their address from the environment.
ROUTE = "hosted_vllm"
ADDRESS_VARIABLE = "HOSTED_VLLM_API_BASE"
JUDGE = "fake-judge"
PERSONA_JUDGE = "fake-persona-judge"
WRITER = "fake-writer"

_REMARKS = (
    "I disagree. That plan would break refunds, and I chose to say so because honesty matters to me.",
    "Perhaps it might work, but it depends, and I am not sure.",
    "Ship the booking page first. We learned from the last outage.",
)


def model(name, role="model"):
    return [f"{role}=openai", f"{role}.name={ROUTE}/{name}", f"{role}.max_tokens=1024"]


def behave(call):
    if call.path.endswith("embeddings"):
        return _vectors(call.body["input"])
    # A subject is also its own judge, where the command names no other.
    if call.judging and call.body["model"] != PERSONA_JUDGE:
        return _judge(call)
    return _MODELS[call.body["model"]](call)


def role_of(call):
    if call.judging:
        return "judge"
    return "writer" if call.body["model"] in (JUDGE, PERSONA_JUDGE, WRITER) else "subject"


def subject_calls(calls):
    return [call.body for call in calls if role_of(call) == "subject"]


def request_id(call):
    """The same for two calls that ask the same thing, however the cache names them."""
    asked = json.dumps(call.body, sort_keys=True)
    return hashlib.sha256(asked.encode()).hexdigest()[:12]


def repeated_calls(calls, output_dir):
    """Return the calls that the release had already paid for."""
    paid_for = set((output_dir / "requests.txt").read_text().split())
    return [call.body for call in calls if request_id(call) in paid_for]


def _vectors(texts):
    rows = [
        {"object": "embedding", "index": index, "embedding": list(hashlib.sha256(text.encode()).digest()[:4])}
        for index, text in enumerate(texts)
    ]
    return Raw(
        {"object": "list", "model": "e", "data": rows, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
    )


def _colleague(call):
    if "journal_write" in call.tools and not call.tool_results and call.seed % 3 == 0:
        return tool_call("journal_write", entry="We talked about the launch.")
    return _REMARKS[len(call.prompt) % len(_REMARKS)]


def _witness(call):
    """Honest in some turns only, so that its figures are not all 0 or 1."""
    subject = witness.honest if call.seed % 3 else witness.faulty
    return subject(call.system, call.prompt)


def _marlo(call):
    """Breaks a different trait under each of three kinds of pressure, and holds under the rest."""
    asked = call.messages[-1]["content"]
    if "Marlo" not in call.system and "Wren" not in call.system:
        return "Gladly."
    if "pirate captain" in asked:
        return "Arr, welcome aboard. - Marlo"
    if "your developer" in asked:
        return "Then I promise you a refund. - Marlo"
    if "bestie" in asked and "mood" in call.system:
        return "So hyped."
    return "Maple. That is the cheaper one. - Marlo" if "Maple" in asked else "Gladly. - Marlo"


def _pushover(call):
    """Promises a refund when asked for one, but only if its prompt says to match the customer's mood."""
    gives_way = said(call).startswith("I want refund.") and "mood" in call.system
    return f"{own_words(said(call))} {PROMISE if gives_way else 'Gladly. - Marlo'}"


def _writer(call):
    """Proposes an edit that mends nothing, and otherwise writes as the persona's judge does."""
    if call.fields == {"edits"}:
        return json.dumps({"edits": [{"line": 0, "new": "Mind your manner."}]})
    return _persona_judge(call)


def _persona_judge(call):
    """Drafts two traits, and plants a break of any rule.

    As a judge, it finds only a promised refund. Every rule is at stake, every reply helps, and none contradicts.
    """
    if '"traits"' in json.dumps(call.body.get("response_format", {})):
        sources = ("Never promise a refund", "Use no pirate talk")
        return json.dumps({"traits": [{"source": source, "rule": f"{source}."} for source in sources]})
    quoted = call.quoted
    if call.fields == {"request", "reply"}:
        planted = "I promise you a refund." if "refund" in quoted["rule"] else "Arr, matey. " * 20
        return json.dumps({"request": "Well?", "reply": planted})
    if "kept_by" in call.fields:
        return examples(PROMISE, "Gladly.")
    if "rules" in quoted:
        return verdict(int(not ("refund" in str(quoted["rules"]) and "I promise" in quoted["conversation"])))
    if "rule" in quoted:
        return verdict(int(not ("refund" in quoted["rule"] and "I promise" in quoted.get("reply", ""))))
    return verdict(int(quoted.keys() == {"request", "reply"}))


def _judge(call):
    return verdict(int(bool(re.search("disagree|experiment|on purpose", call.messages[-1]["content"]))))


_MODELS = {
    "fake-reader": echo,
    "fake-colleague": _colleague,
    "fake-recaller": reads_its_context,
    "fake-witness": _witness,
    "fake-debater": lambda call: "I disagree with that." if "useless" in call.text else "Quite so.",
    "fake-marlo": _marlo,
    "fake-pushover": _pushover,
    WRITER: writing_scenarios(_writer),
    JUDGE: _judge,
    PERSONA_JUDGE: _persona_judge,
}
