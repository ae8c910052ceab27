"""This package opens models that others have published in Hugging Face's layout, as whygrad's own networks.

`loader` is the way in. It takes a model's files from `files`, and asks the reader of the model's *family* (its
architecture, such as GPT-2 or T5), in `families/`, what they mean. It returns a network and its tokenizers, and leaves
translating and generating with them to `whygrad.tasks`.
"""
