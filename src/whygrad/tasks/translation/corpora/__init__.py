"""This package makes the sentence pairs on which the lessons and the demos test a translator."""
