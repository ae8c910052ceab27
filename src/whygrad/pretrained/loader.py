"""This module is the one loader of published models. It opens a folder in Hugging Face's layout, or a name on its hub.

A *family* is an architecture, which config.json names as `model_type`. Every family goes through the same steps: read
config.json, check that the model fits in memory, read the tokenizer, and only then fetch the weights. So a model with
an unusable config or tokenizer is refused before the large download. What differs between families is in their
*readers*, the classes that turn config.json into a *shape* (whygrad's sizes and options for a network) and rename the
weights.

Importing this module imports no network and no reader, so `task_kind` is cheap.
"""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, in_context, join
from whygrad.pretrained.families import FAMILIES, Family, TaskKind
from whygrad.pretrained.files import PublishedFiles
from whygrad.pretrained.hub import CONFIG

if TYPE_CHECKING:
    from whygrad.models.gpt import GPT
    from whygrad.models.transformer import Transformer
    from whygrad.pretrained.reader import Reader
    from whygrad.pretrained.text_tokenizer import TextTokenizer
    from whygrad.pretrained.translator_reader import TokenizerPair

# The free memory that loading needs, as a multiple of the float32 weights' size. The excess is for arrays being read.
LANGUAGE_MODEL_COPIES = 1.2
TRANSLATOR_COPIES = 2
# How `transformers` ends the names of its classes that continue a text, such as LlamaForCausalLM.
LANGUAGE_MODEL_CLASS_SUFFIXES = ("CausalLM", "LMHeadModel")


class PublishedLanguageModel(NamedTuple):
    """A language model as the loader returns it."""

    network: "GPT"
    tokenizer: "TextTokenizer"
    record: dict[str, str]  # its name and its revision on the hub, for a model folder to keep


class PublishedTranslator(NamedTuple):
    """A translator as the loader returns it."""

    network: "Transformer"
    tokenizers: "TokenizerPair"
    record: dict[str, str]  # its name and its revision on the hub, for a model folder to keep


def task_kind(name: str | os.PathLike[str]) -> TaskKind:
    """Tell from config.json alone whether a published model is a language model or a translator.

    A model of an unknown family will be refused, so the answer only chooses which of the two `load_` functions
    explains why. It is "translator" unless the model's class looks like a language model's.
    """
    content = PublishedFiles(name).read(CONFIG)
    with suppress(ValueError, TypeError, AttributeError):  # A damaged config is reported later, by loading.
        config = json.loads(content)
        if family := _find_family(config):
            return family.task
        class_names = config.get("architectures") or ()
        continues_text = any(class_name.endswith(LANGUAGE_MODEL_CLASS_SUFFIXES) for class_name in class_names)
        if continues_text and not config.get("is_encoder_decoder"):
            return "language"
    return "translator"


def load_language_model(
    name: str | os.PathLike[str], copies: float = LANGUAGE_MODEL_COPIES
) -> PublishedLanguageModel:
    """Open a published language model. Refuse it unless the free memory is `copies` times its weights' size."""
    files = PublishedFiles(name)
    with files.damage_reported(in_context("kind of model", "language model")):
        config = json.loads(files.read(CONFIG))
        family = _language_model_family(files.name, config)
        reader_class = family.import_reader()
        network, tokenizer = _load(reader_class(files, config), copies)
    return PublishedLanguageModel(network, tokenizer, files.record)


def load_translator(name: str | os.PathLike[str]) -> PublishedTranslator:
    """Open a published translator."""
    files = PublishedFiles(name)
    # An error for a damaged file names the kind of model: just "model" until the family is known, then the family.
    with files.damage_reported(in_context("kind of model", "model")):
        config = json.loads(files.read(CONFIG))
        reader_class = _translator_family(files.name, config).import_reader()
    with files.damage_reported(reader_class.title):
        network, tokenizers = _load(reader_class(files, config), TRANSLATOR_COPIES)
    return PublishedTranslator(network, tokenizers, files.record)


def _load(reader: "Reader[Any, Any, Any]", copies: float) -> tuple[Any, Any]:
    """Return the network with its weights, and its tokenizers, in the types that this reader gives them."""
    from whygrad.backends.devices import require_memory
    from whygrad.pretrained.weights import load_weights

    shape = reader.read_shape()
    # A network takes no memory until its weights are loaded, so this one is built just to count them.
    parameter_count = reader.build_network(shape).parameters.size
    require_memory(reader.files.name, parameter_count, copies)
    tokenizers = reader.read_tokenizers(shape)
    return load_weights(reader, shape), tokenizers


def _find_family(config: dict[str, Any]) -> Family | None:
    model_type = config.get("model_type")
    return FAMILIES.get(model_type) if isinstance(model_type, str) else None


def _language_model_family(name: str, config: dict[str, Any]) -> Family:
    """Return the family that config.json names, or refuse a model that is no language model that we know."""
    family = _find_family(config)
    if family and family.task == "language":
        return family
    if family:
        advice = Message("Use `whygrad translate`.")
    else:
        advice = Message("Choose one of those.")
    raise InputError(
        Message(
            "{name} has model_type = {model_type}. Of published language models, only the families {families} "
            "can be opened. {advice}",
            name=name,
            model_type=json.dumps(config.get("model_type")),
            families=_list_families("language"),
            advice=advice,
        )
    )


def _translator_family(name: str, config: dict[str, Any]) -> Family:
    """Return the family that config.json names, or refuse a model that is no translator that we know."""
    family = _find_family(config)
    if "add_source_eos" in config:  # Only CTranslate2 writes this setting.
        raise InputError(
            Message(
                "{name} holds a model for CTranslate2. Give the folder that it was exported from.", name=name
            )
        )
    if family and family.task == "translator":
        return family
    if family:
        raise InputError(Message("{name} is a language model, which is for `whygrad generate`.", name=name))
    raise InputError(_unknown_translator(name, config.get("model_type")))


def _unknown_translator(name: str, model_type: object) -> Message:
    if model_type:
        return Message(
            "{name} is a {model_type} model. Of other tools' translators, only {families} can be opened.",
            name=name,
            model_type=model_type,
            families=_list_families("translator"),
        )
    return Message(
        "{name} is neither a whygrad model nor an OPUS-MT or T5 one. Of other tools' translators, only "
        "{families} can be opened.",
        name=name,
        families=_list_families("translator"),
    )


def _list_families(task: TaskKind) -> Message:
    """List the families of language models, or those of translators, for a message: "gpt2 and llama"."""
    *others, last = [family.title for family in FAMILIES.values() if family.task == task]
    return in_context("list of families", "{others} and {last}", others=join(others, LIST_COMMA), last=last)
