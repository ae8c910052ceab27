"""This package trains and runs language models, which predict the next token of a text."""
