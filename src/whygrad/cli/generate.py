"""`whygrad generate` continues a text with a language model, and prints each piece as it is sampled."""

import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.errors import escape_control_characters
from whygrad.flag_spec import FlagsOf, FlagSpec, PositionalSpec
from whygrad.messages import Message
from whygrad.tasks.language.settings import GenerationSettings

if TYPE_CHECKING:
    from whygrad.tasks.language.model import LanguageModel


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    words: Annotated[
        list[str],
        PositionalSpec(
            Message("The text to go on from; with {--chat}, a question."),
            metavar="PROMPT",
        ),
    ]
    model: Annotated[
        str,
        FlagSpec(
            Message("A folder, or a hub name such as openai-community/gpt2."),
            metavar="MODEL",
            names=("--model", "-m"),
        ),
    ]
    settings: Annotated[dict[str, Any], FlagsOf(GenerationSettings)]
    int8: options.Int8 = False
    threads: options.Threads = None
    device: options.Device = "cpu"
    ops: options.OpsFile = None
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.tasks.language.model import LanguageModel

    settings = GenerationSettings(**arguments.settings)
    model = LanguageModel.load(
        arguments.model,
        device=arguments.device,
        threads=arguments.threads,
        ops=arguments.ops,
        int8=arguments.int8,
    )
    prompt = re.sub("\r\n?", "\n", " ".join(arguments.words))
    prompt_ids = model.prompt_ids(prompt, chat=settings.chat)
    if arguments.json:
        _print_timed(model, prompt_ids, settings)
        return
    # `following` is a generator of the tokens that follow the prompt, so each is printed as soon as it is sampled.
    new_ids = model.following(prompt_ids, settings)
    for piece in model.vocabulary.decode_stream(prompt_ids, new_ids):
        print(escape_control_characters(piece), end="", flush=True)
    print()


def _print_timed(model: "LanguageModel", prompt_ids: list[int], settings: GenerationSettings) -> None:
    """Generate all of the new text, and print it as JSON with its number of tokens and the time that it took."""
    model.warm_up()  # Any just-in-time compiling happens here, so that it is not timed.
    began = time.perf_counter()
    new_ids = list(model.following(prompt_ids, settings))
    text = "".join(model.vocabulary.decode_stream(prompt_ids, new_ids))
    print_json({"text": text, "tokens": len(new_ids), "seconds": time.perf_counter() - began})
