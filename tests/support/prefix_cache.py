"""Behaviours for the fake server that model a provider's prefix cache, at four characters a token.

As at real providers, a prompt is in the cache only once its own call has been answered.
"""

from itertools import accumulate

from tests.support.dialects import anthropic
from tests.support.fake_server import chat

_BLOCK_CHARACTERS = 64
_LOOKBACK_BLOCKS = 20


def briefly(call):
    """A reply of 25 words, of its own for each conversation."""
    return (
        f"{len(str(call.messages))}. {'Gladly, and here is what I would suggest for your seeds today. ' * 2}"
    )


def long_persona(folder):
    """Overrides for a persona of about 1,500 tokens, as a product's system prompt may be."""
    prompt = "You are Marlo. " + "Here is one more thing that you know about the shop and its ways. " * 90
    (folder / "long.yaml").write_text(
        f"name: long\nprompt: {prompt}\ntraits: [{{name: brief, max_words: 40}}]"
    )
    return [f"axis.path={folder / 'long.yaml'}"]


def finding_prefixes(answer, shortest=0, keeps_replies=True):
    """The longest known prefix, in whole blocks, if it has `shortest` tokens.

    vLLM and llama.cpp keep the reply that they wrote too. Without `keeps_replies`, only prompts are kept.
    """
    known = set()

    def behave(call):
        prompt = "".join(f"<{message['role']}>{message['content']}" for message in call.messages)
        cached = sum(prefix in known for prefix in _prefixes(prompt)) * _BLOCK_CHARACTERS // 4
        reply = answer(call)
        reply = chat(reply) if isinstance(reply, str) else reply
        reply.body["usage"] = {
            "prompt_tokens": len(prompt) // 4,
            "completion_tokens": 10,
            "prompt_tokens_details": {"cached_tokens": cached if cached >= shortest else 0},
        }
        said = f"<assistant>{reply.body['choices'][0]['message']['content']}" if keeps_replies else ""
        reply.when_sent = lambda: known.update(_prefixes(prompt + said))
        return reply

    return behave


def _prefixes(text):
    """A hash of the text up to the end of each whole block."""
    ends = range(_BLOCK_CHARACTERS, len(text), _BLOCK_CHARACTERS)
    blocks = (text[end - _BLOCK_CHARACTERS : end] for end in ends)
    return list(accumulate(blocks, lambda before, block: hash((before, block)), initial=0))[1:]


def caching_at_marks(answer, shortest=0):
    """As Anthropic: a prefix is kept only if it ends at a mark, and is looked for only shortly before one."""
    known = set()

    def behave(call):
        parts = [call.body.get("system", []), *(message["content"] for message in call.messages)]
        blocks = [block for part in parts for block in ([{"text": part}] if isinstance(part, str) else part)]
        prefixes = list(accumulate(block["text"] for block in blocks))
        marks = [at for at, block in enumerate(blocks) if "cache_control" in block]
        assert len(marks) <= 4
        kept = [prefixes[at] for at in marks if len(prefixes[at]) // 4 >= shortest]
        looked_for = [prefix for at in marks for prefix in prefixes[: at + 1][-_LOOKBACK_BLOCKS:]]
        read = max((len(prefix) // 4 for prefix in looked_for if prefix in known), default=0)
        written = max((len(prefix) // 4 - read for prefix in kept), default=0)
        reply = anthropic(
            answer(call),
            input_tokens=len(prefixes[-1]) // 4 - read - written,
            cache_read_input_tokens=read,
            cache_creation_input_tokens=written,
        )
        reply.when_sent = lambda: known.update(kept)
        return reply

    return behave
