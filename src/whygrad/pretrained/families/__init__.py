"""This package has a file for each family of published models, and the table that lists them.

A family is what config.json calls a `model_type`. Its file is imported only when one of its models is opened.
"""

from importlib import import_module

from whygrad.pretrained.traits import Traits
from whygrad.text import published_tokenizers, tokenizers
from whygrad.text.tokenizers import Tokenizer


def traits_of(tokenizer: Tokenizer) -> Traits:
    """Return the traits of the translator that this tokenizer belongs to.

    Fine-tuning keeps a published model's tokenizer, whose kind is the family's name, so this also works for a
    model folder.
    """
    if not tokenizer.is_published:
        return Traits()
    return import_module(f"{__name__}.{tokenizer.kind}").TRAITS


def tokenizer_from_bytes(kind: str, content: bytes) -> Tokenizer:
    """Open a translator's stored tokenizer, whether it is one of whygrad's own kinds or a family's."""
    if kind in ("marian", "t5"):
        return published_tokenizers.from_bytes(kind, content)
    return tokenizers.from_bytes(kind, content)
