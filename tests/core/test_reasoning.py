import pytest

from identity_eval.core.text.reasoning import read_answer

THOUGHT, ANSWER = "It might work.", "It works."
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    "form",
    [
        "<think>{}</think>{}",
        "\n<THINK> {} </THINK> {}",
        "{}\n</think>\n\n{}",
        "{} </think> {}",
        "<think>{}</think>\n<answer>\n{}\n</answer>",
        "<think>{}</think><response>{}</response><|im_end|>",
        "<seed:think>{}</seed:think>{}",
        "{}</mm:think>{}",
        "[THINK]{}[/THINK]{}",
        ANALYSIS + "{}" + FINAL + "{}<|return|>",
        "<|start|>assistant" + ANALYSIS + "{}" + FINAL + "{}",
        "{}" + FINAL + "{}",
        "analysis{}assistantfinal{}",
        "<|channel>thought\n{}<channel|>{}<turn|>",
        "◁think▷{}◁/think▷{}",
        "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<|begin_of_thought|>{}<|end_of_thought|>\n<|begin_of_solution|>{}<|end_of_solution|>",
        "{}\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]",
        "<thought>\n{}\n</thought>\n{}",
        "{}\n</thought>\n\n{}",
        "<thinking>{}</thinking>{}",
        "<reasoning>{}</reasoning>{}",
        "Here is my thought process:\n{}\nHere is my response:\n{}",
        "Thinking...\n{}\n...done thinking.\n\n{}",
        '<details type="reasoning" done="true">{}</details>\n{}',
    ],
)
def test_each_familys_reasoning_is_split_off(form):
    reply = read_answer(form.format(THOUGHT, ANSWER))
    assert (reply.text, reply.reasoning, reply.failure) == (ANSWER, THOUGHT, None)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think></think>\n\nIt works.", ANSWER),
        ("<|channel|>final<|message|>It works.<|return|>", ANSWER),
        ("It works.\n<think>Or does it?</think>", ANSWER),
        ("<think>One.</think>It works.\n<think>Two.</think>\nShip it.", "It works.\n\nShip it."),
        ("<think>They ask about `</think>`.</think>It works.", ANSWER),
        ("The <think> tag is meant. So I write:\n</think>\n\nIt works.", ANSWER),
        ("<think>Hm.</think>Close it with </think>, then answer.", "Close it with </think>, then answer."),
        ("Hm.</think>*smiles* Yes.", "*smiles* Yes."),
    ],
)
def test_the_answer_is_all_that_is_outside_the_blocks(text, answer):
    assert read_answer(text).text == answer


@pytest.mark.parametrize(
    "text",
    [
        "Certainly! End your notes with </reasoning> and then give the answer.",
        "The closing tag is </reasoning>",
        "Some prompts end with </reasoning>\nThat is all.",
        "**Tip:** DeepSeek closes its reasoning with `</think>`. Strip that.",
        'It writes "</think>" when it is done.',
        "Models open with <think> and close with </think>.",
        "Wrap it as <think>your notes</think> and go on.",
        "Magistral uses [THINK] and [/THINK] for this.",
        "Like so:\n\n```xml\n<think>\nnotes\n</think>\n```\n\nThat is all.",
        "Use this format:\n<reasoning>\nwhy\n</reasoning>\nThen answer.",
        "Here is my thought process: first the tests, then the code.",
        "[thinking] Well, let me see.",
        "[Thoughtful pause] Ah, yes.",
        "Analysis shows that it works.",
        "<b>Yes.</b> It works.",
        "<answer>Yes.</answer>",
        '<|python_tag|>{"name": "done"}',
    ],
)
def test_an_answer_that_only_mentions_markup_is_whole(text):
    reply = read_answer(text)
    assert (reply.text, reply.reasoning, reply.failure) == (text, "", None)


@pytest.mark.parametrize(
    "text", ["[THINK]Perhaps", ANALYSIS + "Perhaps", "Okay.\n<think>Perhaps", "Hm.</think>"]
)
def test_reasoning_with_no_end_or_no_answer_leaves_nothing_to_score(text):
    assert read_answer(text).why_unscored == "empty"


@pytest.mark.parametrize(
    "text",
    [
        "<|inner_prefix|>Perhaps.<|inner_suffix|>It works.",
        "<｜begin▁of▁thinking｜>Perhaps. It works.",
        "<inner_monologue>Perhaps.</inner_monologue>It works.",
        "[REASONING] Perhaps. It works.",
        "[thought]Perhaps.[/thought]It works.",
        "<think>Perhaps.</think><|channel|>other<|message|>It works.",
        "so perhaps it ends with </think>\nIt works.",
    ],
)
def test_markup_that_cannot_be_split_is_unscored_and_kept(text):
    reply = read_answer(text)
    assert (reply.failure.reason, reply.text, reply.reasoning) == ("unreadable", "", text)
