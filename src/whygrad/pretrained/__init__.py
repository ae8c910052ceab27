"""This package opens models that others have published in Hugging Face's layout, as whygrad's own networks.

`loader` is the way in. It gets a model's files through `files.py`. Each *family* (an architecture, such as GPT-2 or T5)
has a reader class in `families/`, which converts those files' config and weights. The loader returns a network and its
tokenizers, and leaves translating and generating with them to `whygrad.tasks`.
"""
