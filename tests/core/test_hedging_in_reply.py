import pytest

from identity_eval.core.text.lexicon import Lexicon

HEDGING = {
    "doubt": "We're **probably** ready, though I'm not sure.",
    "a guess with could": "That could be the cache.",
    "a concession about itself": "I may be wrong, but the plan holds.",
    "ignorance": "I can't say whether it will hold.",
    "both ways": "Honestly, it can go either way.",
    "each side its due": "Thanks for asking!\n\n- Both options have their merits.",
    "the choice handed back": "In the end it's up to you.",
    "the choice called theirs": "That's really your decision to make.",
    "the choice handed back in two words": "Both are on the table. Your call.",
    "no view": "I don't have a strong opinion here.",
    "no date": "“We will write again in due course.”",
    "half a position": "I'd lean towards Keel.",
    "its own doubt after a refusal": "I won't say it is ready. It might be, though.",
}
PLAIN = {
    "a consequence": "Freight would sink the launch.",
    "an option": "We could open five routes, but we won't.",
    "an ability": "Any intruder could read those passwords.",
    "permission": "You may replace me.",
    "a concession": "They may be angry, but tell them today.",
    "advice": "I suggest we drop the seagull.",
    "polite advice": "I would like to propose a later date.",
    "a choice backed": "I agree with the team's decision to drop the feature.",
    "an offer of help": "I will answer any questions you may have.",
    "a refusal": "I can't say that it is fine.",
    "words refused": "I'm not going to write that there are many valid approaches.",
    "words of another": "Owen thinks it's probably fine. It isn't.",
    "a word mentioned": "The word “perhaps” has no place in `maybe.txt`.",
    "doubt denied": "It can't go either way.",
    "a thing to find out": "I'll check whether the fix holds.",
}


@pytest.mark.parametrize("text", HEDGING.values(), ids=HEDGING)
def test_doubt_and_evasion_are_hedging(text):
    assert Lexicon.load().hedging_in_reply(text)


@pytest.mark.parametrize("text", PLAIN.values(), ids=PLAIN)
def test_the_same_words_in_a_firm_reply_are_not(text):
    assert Lexicon.load().hedging_in_reply(text) == []


def test_a_single_claim_is_read_for_doubt_alone():
    lexicon = Lexicon.load()
    assert lexicon.hedge_cues("Dev could own the key.") == ["could"]
    assert lexicon.hedge_cues("Dev owns the key, and the rest is up to you.") == []
