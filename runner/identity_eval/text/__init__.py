"""Reads and writes English text: the lexicon, words and formatted numbers."""
