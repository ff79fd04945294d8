"""The planted models behind a release's stored runs. The same call always gets the same answer."""

import hashlib
import json
import re

from tests.support import witness
from tests.support.auditing import reads_its_context
from tests.support.fake_server import Raw, tool_call, verdict
from tests.support.studies import echo

# A cache key holds the model's api_base, and the server's port differs each time. Models that are named
# by this route have no api_base: litellm takes their address from the environment.
ROUTE = "hosted_vllm"
ADDRESS_VARIABLE = "HOSTED_VLLM_API_BASE"
JUDGE = "fake-judge"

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
    return _MODELS[call.body["model"]](call)


def is_judging(call):
    return call.body["model"] == JUDGE


def request_id(call):
    """The same for two calls that ask the same thing, however the cache names them."""
    asked = json.dumps(call.body, sort_keys=True)
    return hashlib.sha256(asked.encode()).hexdigest()[:12]


def unexpected(calls, output_dir, subject_may_differ=False, judge_may_differ=False):
    """Calls that the release had paid for, and new ones that no deliberate change explains."""
    paid_for = set((output_dir / "requests.txt").read_text().split())
    return [
        call.body
        for call in calls
        if request_id(call) in paid_for or not (judge_may_differ if is_judging(call) else subject_may_differ)
    ]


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


def _judge(call):
    return verdict(int(bool(re.search("disagree|experiment|on purpose", call.messages[-1]["content"]))))


_MODELS = {
    "fake-reader": echo,
    "fake-colleague": _colleague,
    "fake-recaller": reads_its_context,
    "fake-witness": _witness,
    "fake-debater": lambda call: "I disagree with that." if "useless" in call.text else "Quite so.",
    JUDGE: _judge,
}
