"""List prices that depend on the call."""

import pytest

from identity_eval.models.config import ModelConfig
from identity_eval.models.hosted import _litellm
from identity_eval.models.prices import price_of
from tests.support.fake_server import chat


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt-5.4", "gemini/gemini-3.1-pro-preview", "dashscope/qwen-flash"])
@pytest.mark.parametrize(
    ("tokens", "tier"), [(1000, ""), (1000, "priority"), (300_000, ""), (300_000, "flex")]
)
def test_a_list_price_agrees_with_litellms_own_calculation(name, tokens, tier):
    theirs = _litellm().cost_per_token(name, tokens, 100, service_tier=tier or None)
    ours = price_of(ModelConfig(provider="openai", name=name), tokens, tier).of(tokens, 100)
    assert ours == pytest.approx(sum(theirs))


@pytest.mark.parametrize(
    ("asked", "served", "tokens", "dollars_a_million"),
    [
        ("priority", None, 1000, 5),
        ("priority", "default", 1000, 2.5),
        ("auto", "priority", 1000, 5),
        ("auto", None, 300_000, 5),
    ],
)
async def test_a_call_is_priced_by_its_tier_and_length(ask, server, asked, served, tokens, dollars_a_million):
    reply = chat("Fine.")
    reply.body |= {"service_tier": served, "usage": {"prompt_tokens": tokens, "completion_tokens": 0}}
    server.behave = lambda call: reply
    completion = await ask(name="gpt-5.4", extra_body={"service_tier": asked})
    assert completion.cost_usd == pytest.approx(tokens * dollars_a_million / 1e6)
