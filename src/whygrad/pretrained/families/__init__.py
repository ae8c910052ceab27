"""This package has a file for each family of published models, and the table that lists them.

A *family* is an architecture on the Hugging Face hub: what config.json calls a `model_type`. Its *reader* is the class
that converts its config and weights to whygrad's. To add one, write a file with a subclass of `LanguageModelReader` or
of `TranslatorReader`, and give it a line in `FAMILIES`. A family's file is imported only when it is needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from whygrad.pretrained.traits import Traits

if TYPE_CHECKING:
    from whygrad.text.tokenizers import Tokenizer

TaskKind = Literal["language", "translator"]


class Family(NamedTuple):
    """One line of the table of families."""

    task: TaskKind
    title: str  # as messages name the family
    reader: str  # "module.Class", for a module of this package

    def import_reader(self) -> Any:
        """Import the family's file, and return its reader's class."""
        module, class_name = self.reader.split(".")
        return getattr(import_module(f"{__name__}.{module}"), class_name)


# The keys are values of `model_type`. A translator's key is also the `kind` of its tokenizers in a model folder.
FAMILIES = {
    "gpt2": Family("language", "gpt2", "gpt2.GPT2Reader"),
    "llama": Family("language", "llama", "llama.LlamaReader"),
    "marian": Family("translator", "OPUS-MT (Marian)", "marian.MarianReader"),
    "t5": Family("translator", "T5", "t5.T5Reader"),
}


def traits_of(tokenizer: "Tokenizer") -> Traits:
    """Return how to fine-tune, prompt and export the translator that this tokenizer belongs to.

    Fine-tuning keeps a published model's tokenizer, whose `kind` is the family's name, so this also works for a
    fine-tuned copy that whygrad has saved.
    """
    if tokenizer.kind not in FAMILIES:  # It is whygrad's own translator, whose traits are the defaults.
        return Traits()
    return FAMILIES[tokenizer.kind].import_reader().traits


def tokenizer_from_bytes(kind: str, content: bytes) -> "Tokenizer":
    """Open a translator's stored tokenizer, whether it is one of whygrad's own kinds or a family's."""
    from whygrad.text import tokenizers

    if kind in FAMILIES and FAMILIES[kind].task == "translator":
        return FAMILIES[kind].import_reader().tokenizer_class.from_bytes(content)
    return tokenizers.from_bytes(kind, content)
