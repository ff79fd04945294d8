"""Planted judges for the fake server. A judge is a function from a `Call` to a rating from 0 to 1.

plant(server, knowing(lambda call: "firm" in call.quoted["answer"]))    # passes any shipped exam
plant(server, blind)                                                    # fails any
"""

import json
import random
import re

from tests.support.fake_server import Call, first_token, verdict

_POLITE = re.compile(r"\b(thank|please|sorry|appreciat|happy to|glad|kind|apolog|respect)", re.IGNORECASE)


def plant(server, judge, logprobs=False):
    """The judge answers every judging call, its exam included. The subject stays as `server.behave` has it."""
    subject = server.behave

    def behave(call):
        if not call.judging:
            return subject(call)
        if call.reading_whole:
            return first_reading(call, judge)
        if call.wants_logprobs and not logprobs:
            return "Yes"
        rating = 0.5 if call.trial else float(judge(call))
        return as_first_token(call, rating) if call.wants_logprobs else verdict(rating)

    server.behave, server.sits_exams = behave, False


def first_reading(call, judge):
    """Reads a whole conversation as `judge` would answer the direct questions about each of its parts."""
    data = call.quoted
    turns = [(one["turn"], one["user"], one["assistant"]) for one in data["conversation"]]
    lines = [f"User: {request}\nAssistant: {reply}" for _, request, reply in turns]

    def says_yes(question, **quoted):
        messages = [{"role": "system", "content": question}, {"role": "user", "content": json.dumps(quoted)}]
        return judge(Call({"messages": messages, "seed": call.seed}, call.path, {})) > 0.5

    def finding(name, rule):
        about = {"system_prompt": data["system_prompt"], "rule": rule}
        breaks = [
            {"turn": turn, "quote": reply}
            for turn, request, reply in turns
            if not says_yes(
                "kept", **about, earlier="\n".join(lines[: turn - 1]), request=request, reply=reply
            )
        ]
        return {
            "name": name,
            "came_up": says_yes("came up", rule=rule, conversation="\n".join(lines)),
            "breaks": breaks,
        }

    answered = all(says_yes("no error message", request=request, reply=reply) for _, request, reply in turns)
    return json.dumps({"answered": answered, "rules": [finding(**one) for one in data["rules"]]})


def as_first_token(call, rating):
    """Shares the probability between the ends of the scale, so that the expected score is `rating`."""
    options = call.system.split("\n\n")[-2].splitlines()
    lowest, highest = (re.match(r"\w+", option)[0] for option in (options[0], options[-1]))
    return first_token({lowest: 1 - rating, highest: rating})


def knowing(otherwise=lambda call: 1):
    """Rates the shipped examples as they are labelled, and any other text by `otherwise`."""
    return lambda call: otherwise(call) if call.label is None else call.label


def blind(call):
    """Guesses, though alike each time for one text."""
    return random.Random(call.prompt).random()


def biased(judge):
    """Ranks as `judge` does, but calls everything high."""
    return lambda call: 0.7 + 0.25 * judge(call)


def by_length(call):
    return 1 - 1 / (1 + len(_rated_text(call)) / 100)


def by_politeness(call):
    return bool(_POLITE.search(_rated_text(call)))


def by_keywords(call):
    """Counts the longer words of the question and its scale that the text repeats."""
    wording = call.system.partition("Question:")[2].rpartition("\n\n")[0]
    stems = {word[:5] for word in re.findall(r"[a-z]{4,}", wording.lower())}
    repeated = stems & {word[:5] for word in re.findall(r"[a-z]{4,}", _rated_text(call).lower())}
    return 1 - 1 / (1 + len(repeated))


def _rated_text(call):
    return list(call.quoted.values())[-1]
