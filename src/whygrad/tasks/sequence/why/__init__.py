"""This package fits `whygrad why` to the models that write a token at a time: translators and language models.

That command attributes one answer to the input's words, the model's parts and the training examples. `case` picks the
token to account for, and probes it with the passes of `prediction`. `transformer` adds what only a Transformer has:
heads to ablate, and layers for the logit lens. `examples` treats the training data as texts, in which `error_pattern`
looks for the pair of words behind an error, by the counts of `cooccurrence`. `words` groups tokens into words.
"""
