"""This package turns a model's next-token scores into text, by beam search or by sampling."""
