"""This package turns a model's next-token scores into text.

`beam_search` finds the likeliest outputs for a batch of inputs, and `sampling` draws one text at random. Both keep
earlier tokens' keys and values in the KV cache of `kv_cache`. They know a model only as a function that takes
one step, so the translator and the language model share them.
"""
