"""This module reads the tokenizer of a language model from Hugging Face, with its end tokens and its chat template.

Hugging Face's `tokenizers` library does the tokenizing, from the model's own tokenizer.json. It is slow to import,
so it is imported only when a tokenizer is made.
"""

import json
from typing import Any

import numpy as np

from whygrad.messages import Message
from whygrad.pretrained.files import PublishedFiles


class TextTokenizer:
    """A published language model's tokenizer. `to_bytes` saves it as JSON, with the arguments' names as the keys."""

    def __init__(
        self, tokenizer: str, size: int, stops: list[int], template: str, special: dict[str, str]
    ) -> None:
        import tokenizers

        self.description = tokenizer  # the content of tokenizer.json
        self.size = size  # the rows of the model's embedding table, which may be more than there are tokens
        self.stop_ids = stops  # the tokens that end a text
        self.chat_template = template  # in Jinja's language, or "" if the model has none
        self.special_tokens = special  # the tokens that a template may name, such as {"eos_token": "</s>"}
        try:
            self.engine = tokenizers.Tokenizer.from_str(tokenizer)
        except Exception as error:  # The library raises no class of its own.
            raise ValueError(Message("its tokenizer cannot be read ({cause})", cause=str(error))) from error
        self.engine.no_padding()
        self.engine.no_truncation()
        if self.engine.get_vocab_size() > size:
            raise ValueError(Message("its tokenizer has more tokens than its weights have rows"))

    @classmethod
    def from_bytes(cls, content: bytes) -> "TextTokenizer":
        return cls(**json.loads(content))

    def to_bytes(self) -> bytes:
        stored = {
            "size": self.size,
            "stops": self.stop_ids,
            "template": self.chat_template,
            "special": self.special_tokens,
            "tokenizer": self.description,
        }
        return json.dumps(stored).encode()


def read_text_tokenizer(
    files: PublishedFiles, config: dict[str, Any], size: int, may_have_template_file: bool
) -> TextTokenizer:
    """Read the tokenizer of a model with `size` rows of embeddings. `config` is the content of its config.json."""
    tokenizer_config = files.read_optional_json("tokenizer_config.json")
    template = _read_chat_template(files, tokenizer_config, may_have_template_file)
    # Older models, which lack "added_tokens_decoder", name their special tokens in a separate file. It is fetched only
    # if there is a chat template to use them.
    if template and "added_tokens_decoder" not in tokenizer_config:
        tokenizer_config |= files.read_optional_json("special_tokens_map.json")
    special_tokens = _find_special_tokens(tokenizer_config)
    stop_ids = _read_stop_ids(files, config)
    tokenizer_json = _read_tokenizer_json(files, special_tokens)
    return TextTokenizer(tokenizer_json, size, stop_ids, template, special_tokens)


def _read_chat_template(files: PublishedFiles, tokenizer_config: dict[str, Any], may_have_file: bool) -> str:
    """Return the chat template, from tokenizer_config.json or from the file that newer models have for it."""
    template = tokenizer_config.get("chat_template") or ""
    if isinstance(template, list):  # A model may have several named templates.
        by_name = {entry["name"]: entry["template"] for entry in template}
        template = by_name.get("default", "")
    # Looking in a local folder costs nothing. The hub is asked only if no template has been found, and if models of
    # this architecture may have the file.
    if files.folder or (may_have_file and not template):
        path = files.find("chat_template.jinja")
        if path:
            return path.read_text("utf-8")
    return template


def _find_special_tokens(tokenizer_config: dict[str, Any]) -> dict[str, str]:
    """Return the text of each special token by its role, such as {"eos_token": "</s>"}."""
    special_tokens = {}
    for key, token in tokenizer_config.items():
        text = token.get("content") if isinstance(token, dict) else token
        if key.endswith("_token") and isinstance(text, str):
            special_tokens[key] = text
    return special_tokens


def _read_stop_ids(files: PublishedFiles, config: dict[str, Any]) -> list[int]:
    """Return the ids that end a text. A model may give one, several or none."""
    generation_config = files.read_optional_json("generation_config.json")
    stop_ids = generation_config.get("eos_token_id", config.get("eos_token_id"))
    return [] if stop_ids is None else np.ravel(stop_ids).tolist()


def _read_tokenizer_json(files: PublishedFiles, special_tokens: dict[str, str]) -> str:
    """Read tokenizer.json, or make its content from vocab.json and merges.txt, as GPT-2 was first published."""
    if files.find("tokenizer.json") or not files.find("merges.txt"):
        return files.read("tokenizer.json").decode()  # If neither file exists, this raises the error.
    from tokenizers import ByteLevelBPETokenizer

    lines = files.read("merges.txt").decode().splitlines()
    merges = [tuple(line.split(" ")) for line in lines if not line.startswith("#version")]
    tokenizer = ByteLevelBPETokenizer(json.loads(files.read("vocab.json")), merges)
    candidates = ("<|endoftext|>", *special_tokens.values())
    tokenizer.add_special_tokens([token for token in candidates if tokenizer.token_to_id(token) is not None])
    return tokenizer.to_str()
