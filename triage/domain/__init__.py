"""The nouns, signatures, comparison and verdicts. Pure: no SQL, processes or network."""
