"""Searches texts by the words that they share with a query."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence, Set


def most_alike(
    texts: Sequence[Set[str]],
    query: Set[str],
    count: int,
    *,
    weight: Callable[[int], float] = lambda frequency: 1 / frequency,
    above: float = -math.inf,
) -> list[int]:
    """Return the indexes of the `count` texts that share the most words with the query, best first.

    Each text, and the query, is a set of words or stems. A text's score is the sum of the weights of the
    words that it shares. `weight` is given the number of texts that contain a word, and by default a rare
    word counts for more. Only texts that score more than `above` are returned. In a tie, the later one wins.
    """
    shared = [words & query for words in texts]
    frequencies = Counter(word for words in shared for word in words)
    weights = {word: weight(frequency) for word, frequency in frequencies.items()}
    # fsum gives the same result in any order, and the order of a set differs between processes.
    scored = ((math.fsum(map(weights.__getitem__, words)), index) for index, words in enumerate(shared))
    return [index for score, index in heapq.nlargest(count, scored) if score > above]
