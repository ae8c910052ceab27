"""This package adapts `insight/why` to the models that write a token at a time: translators and language models.

`case` picks the token to account for, and probes it with the passes of `prediction`. `transformer` adds what only a
Transformer has: heads to ablate, and layers for the logit lens. `examples` treats the training data as texts, in which
`error_pattern` looks for the pair of words behind an error, by the counts of `cooccurrence`. `words` finds the words.
"""
