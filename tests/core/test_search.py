"""The search by shared words."""

from identity_eval.core.text.wording import most_alike

TEXTS = [{"rare"}, {"the", "a"}, {"the", "a"}, {"the", "a"}, {"other"}]
QUERY = {"the", "a", "rare"}


def test_a_rare_word_counts_for_more_and_the_later_text_wins_a_tie():
    assert most_alike(TEXTS, QUERY, 9) == [0, 3, 2, 1, 4]


def test_the_caller_can_weigh_words_and_leave_out_weak_matches():
    assert most_alike(TEXTS, QUERY, 9, weight=lambda _: 1, above=1) == [3, 2, 1]
