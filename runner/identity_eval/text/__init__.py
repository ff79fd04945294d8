"""Reading and writing English: the lexicon, wording and figures."""
