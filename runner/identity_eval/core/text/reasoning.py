"""Separates a reply's answer from the reasoning that a server left in its text."""

import re
from dataclasses import dataclass
from typing import TypeVar

from identity_eval.core.exchange import Failure, Reply

R = TypeVar("R", bound=Reply)


@dataclass(frozen=True)
class _Markup:
    """Describes how one family of models marks its reasoning.

    A chat template may put the opening tag in the prompt.
    """

    opening: str
    closing: str
    # False for tags that an ordinary answer may hold too.
    reserved: bool = True


_HARMONY_CHANNEL = r"(?:<\|end\|>\s?)?(?:<\|start\|>assistant)?<\|channel\|>"
_MARKUPS = (
    # DeepSeek, Qwen, GLM and most others. Seed-OSS, MiniMax and LongCat add a prefix.
    _Markup(r"<(?:\w{1,12}[:_])?think>", r"</(?:\w{1,12}[:_])?think>"),
    # Magistral
    _Markup(r"\[THINK\]", r"\[/THINK\]"),
    # gpt-oss, and the same from a server that strips special tokens
    _Markup(
        _HARMONY_CHANNEL + r"(?:analysis|commentary)(?:<\|message\|>)?",
        _HARMONY_CHANNEL + r"final(?: ?<\|constrain\|>\w{1,12})?<\|message\|>",
    ),
    _Markup(r"(?-i:\Aanalysis(?=[A-Z]))", r"(?-i:assistantfinal)"),
    # Gemma
    _Markup(r"<\|channel>thought", r"<channel\|>"),
    # Kimi
    _Markup("◁think▷", "◁/think▷"),
    # Command
    _Markup(r"<\|START_THINKING\|>", r"<\|(?:END_THINKING|START_RESPONSE)\|>"),
    # OpenThinker and Sky-T1
    _Markup(r"<\|begin_of_thought\|>", r"<\|(?:end_of_thought|begin_of_solution)\|>"),
    # Apriel, whose opening is plain words
    _Markup("(?!)", r"\[BEGIN FINAL RESPONSE\]"),
    # EXAONE, and models that are prompted to reason in tags
    _Markup("<thoughts?>", "</thoughts?>", reserved=False),
    _Markup("<thinking>", "</think(?:ing)?>", reserved=False),
    _Markup("<reasoning>", "</reasoning>", reserved=False),
    _Markup("<scratchpad>", "</scratchpad>", reserved=False),
)
_CLOSINGS = [re.compile(markup.closing, re.IGNORECASE) for markup in _MARKUPS]
_ANY_TAG = "|".join(
    f"(?P<opening_{index}>{markup.opening})|(?P<closing_{index}>{markup.closing})"
    for index, markup in enumerate(_MARKUPS)
)
# Code comes first, so that the tags in it are passed over. The lookahead saves time.
_CODE_OR_TAG = re.compile(
    rf"(?=[`<\[◁]|analysis|assistantfinal)(?:(?s:```.*?```)|`[^`\n]*`|{_ANY_TAG})", re.IGNORECASE
)

# These count only at the very start, and only in full: Granite's phrases, `ollama run` and Open WebUI.
_PREAMBLES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"Here(?: is|'s) my thought process:(.*?)Here(?: is|'s) my response:",
        r"Thinking\.\.\.\n(.*?)\.\.\.done thinking\.",
        r'<details type="reasoning"[^>]*>(.*?)</details>',
    )
]

_ANSWER_OPENS = re.compile(r"<(?:answer|response|output|final)>", re.IGNORECASE)
_ANSWER_CLOSES = re.compile(
    r"(?:(?:</(?:answer|response|output|final)>|<\|\w+\|>|<turn\|>|\[END FINAL RESPONSE\])\s*)+\Z",
    re.IGNORECASE,
)
_THOUGHT = r"[\w:-]{0,20}(?:think|thought|reasoning|reflection|analysis|deliberat|scratch|monologue)"
_UNKNOWN_OPENING = re.compile(
    # Llama's <|python_tag|> opens a tool call. In lower case, [thinking] is a stage direction.
    rf"<(?!\|python_tag)[|｜][^\s<>]{{1,40}}>|◁[^\s▷]{{1,40}}▷|<unused\d+>|<<?{_THOUGHT}[^<>]{{0,100}}>"
    rf"|\[(?P<name>{_THOUGHT}\w{{0,20}})\](?s:.*?)\[/(?P=name)\]|(?-i:\[(?:THINKING|THOUGHT|REASONING)\])",
    re.IGNORECASE,
)

_QUOTES = {"``", '""', "''", "“”", "‘’", "()", "**"}
_WORD_BEFORE = re.compile(r"[^.!?\s] \Z")
_INTRODUCED = re.compile(r":\s+\Z")
_WORD_AFTER = re.compile(r" [a-z(]|[,.;:!?)](?:\s|\Z)")
_NOT_BLANK = re.compile(r"\S|\Z")
# How far from a tag, or from the end, those patterns look.
_NEARBY = 100

_UNSPLIT = Failure(reason="unreadable", detail="its reasoning markup could not be told from its answer")


class _Ambiguous(Exception):
    pass


def read_answer(text: str) -> Reply:
    """Split a text into its answer and its reasoning.

    A reasoning block that never closes leaves no answer. If the split would be a guess, the reply has a
    failure.
    """
    text = text.strip()
    if not _may_hold_markup(text):
        return Reply(text=text)
    preamble = next(filter(None, (pattern.match(text) for pattern in _PREAMBLES)), None)
    try:
        answer, thoughts = _split(text[preamble.end() :] if preamble else text)
    except _Ambiguous:
        return Reply(reasoning=text, failure=_UNSPLIT)
    if preamble:
        thoughts.insert(0, preamble[1])
    if thoughts:
        answer = _unwrapped(answer)
    if _UNKNOWN_OPENING.match(answer):
        return Reply(reasoning=text, failure=_UNSPLIT)
    return Reply(text=answer, reasoning="\n".join(thoughts).strip())


def without_reasoning(reply: R) -> R:
    """Move any reasoning out of a stored reply's text.

    A user's own arm, or an older release, may have left its markup there.
    """
    if not _may_hold_markup(reply.text):
        return reply
    read = read_answer(reply.text)
    if read.text == reply.text.strip():
        return reply
    reasoning = "\n".join(filter(None, [reply.reasoning, read.reasoning]))
    changes = {"text": read.text, "reasoning": reasoning, "failure": reply.failure or read.failure}
    return reply.model_copy(update=changes)


def _may_hold_markup(text: str) -> bool:
    """Return whether the text could contain markup.

    This is only a shortcut: every pattern here needs one of these strings.
    """
    return any(
        sign in text for sign in ("<", "[", "◁", "analysis", "assistantfinal", "my thought", "Thinking")
    )


def _split(text: str) -> tuple[str, list[str]]:
    said: list[str] = []
    thoughts: list[str] = []
    never_closed: set[int] = set()
    # Where the text that is not yet sorted starts, and where the search for the next tag does.
    start = position = 0
    first_word = _after_blanks(text, 0)
    while tag := _CODE_OR_TAG.search(text, position):
        position = tag.end()
        if tag.lastgroup is None:
            continue
        side, number = tag.lastgroup.split("_")
        index = int(number)
        if side == "closing":
            if _is_mentioned(text, tag.start(), tag.end(), _MARKUPS[index]):
                continue
            thoughts.append(text[start : tag.start()])
        else:
            leads = tag.start() == first_word
            if not leads and _sides_in_a_sentence(text, tag.start(), tag.end()) == 2:
                continue
            closing = None if index in never_closed else _closing(text, index, tag.end())
            if closing:
                position = closing.end()
            else:
                never_closed.add(index)
            if not leads and _is_mentioned(text, tag.start(), position, _MARKUPS[index]):
                continue
            if closing is None:
                return "", [*thoughts, text[tag.end() :]]
            said.append(text[start : tag.start()])
            thoughts.append(text[tag.end() : closing.start()])
        start, first_word = position, _after_blanks(text, position)
    return "".join([*said, text[start:]]).strip(), thoughts


def _closing(text: str, index: int, position: int) -> re.Match[str] | None:
    """Find the tag that closes a block.

    A quoted one is skipped, because reasoning may quote its own closing tag.
    """
    found = _CLOSINGS[index].finditer(text, position)
    return next((tag for tag in found if not _is_quoted(text, tag.start(), tag.end())), None)


def _is_mentioned(text: str, start: int, end: int, markup: _Markup) -> bool:
    """Return whether the text only talks about this tag or block, and does not use it as markup."""
    sides = _sides_in_a_sentence(text, start, end)
    if sides == 1 and markup.reserved:
        raise _Ambiguous
    follows_a_colon = _INTRODUCED.search(text, max(0, start - _NEARBY), start)
    return sides > 0 or (not markup.reserved and text[start + 1] != "/" and bool(follows_a_colon))


def _sides_in_a_sentence(text: str, start: int, end: int) -> int:
    """Count the sides on which a sentence continues into this span.

    Markup has none, and a mention has two.
    """
    if _is_quoted(text, start, end):
        return 2
    before = text[max(0, start - _NEARBY) : start]
    if _WORD_BEFORE.search(before):
        return 2 if end == len(text) or _WORD_AFTER.match(text, end) else 1
    return 1 if _WORD_AFTER.match(text, end) else 0


def _is_quoted(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start] + text[end : end + 1] in _QUOTES


def _after_blanks(text: str, position: int) -> int:
    found = _NOT_BLANK.search(text, position)
    assert found
    return found.start()


def _unwrapped(answer: str) -> str:
    """Remove the tags that some models put around the answer."""
    if opening := _ANSWER_OPENS.match(answer):
        answer = answer[opening.end() :]
    closing = _ANSWER_CLOSES.search(answer, max(0, len(answer) - _NEARBY))
    return (answer[: closing.start()] if closing else answer).strip()
