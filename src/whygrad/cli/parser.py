"""This module builds the command line with Typer, from each subcommand's `Arguments`.

A subcommand is a module with a dataclass `Arguments` and a function `run`. A field's annotation says whether it is
a flag (`FlagSpec`), a positional argument (`PositionalSpec`), or a flag for each field of some pydantic classes of
settings (`FlagsOf`). Typer takes its flags from a function's signature, so this module builds a function whose
signature has those fields. Every subcommand also gets --lang.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer

from whygrad.errors import InputError
from whygrad.flag_spec import FlagsOf, FlagSpec, PositionalSpec
from whygrad.messages import LIST_COMMA, Message, Option, in_context, join
from whygrad.notices import localized, set_language

SUMMARY = Message("From one neuron to a translator and GPT, with every derivative written by hand.")
LANG_FLAG = FlagSpec(
    Message("English or Chinese. [default: the system's]"),
    metavar="en|zh",
)
# The base class of the parser's own errors. Typer does not export it.
UsageError: Any = typer.BadParameter.__base__


def parse_and_run(commands: Mapping[str, Message], words: list[str]) -> int:
    """Run the subcommand that the words name, and return the exit code."""
    if words and not words[0].startswith("-") and words[0] not in commands:
        raise InputError(_describe_unknown_command(words[0], commands))
    # Only the first subcommand that the words name is imported. For the others, --help needs just a summary.
    app = build_command_line(commands, loaded=[word for word in words if word in commands][:1])
    try:
        return app(words or ["--help"], prog_name="whygrad", standalone_mode=False) or 0
    except typer.Abort:
        raise KeyboardInterrupt from None
    except UsageError as error:
        raise InputError(_describe_usage_error(error)) from None


def build_command_line(commands: Mapping[str, Message], loaded: list[str]) -> Any:
    """Return the command with all these subcommands. Only the `loaded` ones have their flags, and can be run."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.callback(help=localized(SUMMARY))(_do_nothing)
    for name, summary in commands.items():
        if name not in loaded:
            app.command(name, help=localized(summary))(_do_nothing)
            continue
        module = import_module(f"whygrad.cli.{name}")
        # A subcommand sets this if its positional arguments may be negative numbers.
        context = {"ignore_unknown_options": getattr(module, "ACCEPTS_MINUS_SIGNS", False)}
        app.command(name, help=localized(summary), context_settings=context)(_make_callback(module))
    return typer.main.get_command(app)


def _do_nothing(lang: Annotated[str | None, typer.Option(hidden=True)] = None) -> None:
    """Stand in for the top-level command, and for each subcommand that is not loaded.

    The hidden --lang lets `whygrad --help --lang zh` parse. `main.py` has already obeyed it.
    """


def _make_callback(module: ModuleType) -> Callable[..., None]:
    """Return the function that Typer calls with the flags' values, and that calls the module's `run`."""
    parameters = []
    settings_field = None  # the field, if any, that receives all the settings' flags as one dict
    setting_names = []
    for field in dataclasses.fields(module.Arguments):
        value_type, spec = get_args(field.type)
        if isinstance(spec, FlagsOf):
            settings_field = field.name
            setting_parameters = list(_setting_parameters(spec))
            setting_names = [parameter.name for parameter in setting_parameters]
            parameters += setting_parameters
        else:
            default = inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default
            parameters.append(_parameter(field.name, value_type, spec, default))
    parameters.append(_parameter("lang", str | None, LANG_FLAG, default=None))

    def callback(lang: str | None, **values: Any) -> None:
        set_language(lang)
        if settings_field:
            values[settings_field] = _collect_settings({name: values.pop(name) for name in setting_names})
        module.run(module.Arguments(**values))

    vars(callback)["__signature__"] = inspect.Signature(parameters)
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _parameter(
    name: str, value_type: Any, spec: FlagSpec | PositionalSpec, default: Any
) -> inspect.Parameter:
    """Describe one flag or positional argument as Typer expects to find it in a signature."""
    help_text = localized(spec.help)
    if isinstance(spec, PositionalSpec):
        declared = typer.Argument(metavar=spec.metavar, help=help_text)
    else:
        declared = typer.Option(*spec.names, metavar=spec.metavar, help=help_text, min=spec.min, max=spec.max)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[value_type, declared]
    )


def _setting_parameters(flags: FlagsOf) -> Iterator[inspect.Parameter]:
    """Yield a flag for each setting of these classes. The first class that declares a setting gives its help."""
    fields: dict[str, Any] = {}
    for settings_class in flags.settings_classes:
        for name, field in settings_class.model_fields.items():
            fields.setdefault(name, field)
    for name, field in fields.items():
        (spec,) = [item for item in field.metadata if isinstance(item, FlagSpec)]
        if isinstance(field.default, bool):
            # One switch is enough: --chat if the setting is off by default, and --no-shuffle if it is on.
            switch = f"no_{name}" if field.default else name
            yield _parameter(switch, bool, spec._replace(names=(Option.named(switch).flag,)), default=False)
        else:
            yield _parameter(name, _type_on_command_line(field.annotation), spec, field.default)


def _type_on_command_line(annotation: Any) -> type:
    """Return the type that Typer parses a setting's flag as: int, float, bool, or else str, which pydantic converts."""
    if get_origin(annotation) in (Union, UnionType):
        (annotation,) = [option for option in get_args(annotation) if option is not NoneType]
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    return annotation if annotation in (int, float, bool) else str


def _collect_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the values of the settings' flags into the settings' keyword arguments."""
    settings = {}
    for name, value in values.items():
        if name.startswith("no_"):
            settings[name.removeprefix("no_")] = not value
        elif value is not None:
            settings[name] = value
    return settings


def _describe_unknown_command(name: str, commands: Mapping[str, Message]) -> Message:
    import difflib

    similar = difflib.get_close_matches(name, commands, n=1)
    if similar:
        return Message("No such command {name!r}. Did you mean {similar!r}?", name=name, similar=similar[0])
    return Message("No such command {name!r}. See `whygrad --help`.", name=name)


def _describe_usage_error(error: Any) -> Message:
    """Turn one of the parser's errors, which come only in English, into a message that can be translated."""
    return Message(
        "{fault} See `{command} --help`.",
        fault=_describe_fault(error),
        command=error.ctx.command_path if error.ctx else "whygrad",
    )


def _describe_fault(error: Any) -> Message:
    """Say what is wrong with the command line, in a sentence."""
    # Only the error for an unknown option has `possibilities`, which lists the options that are spelled alike.
    if getattr(error, "possibilities", None):
        return Message(
            "No such option: {name}. Did you mean {similar}?",
            name=error.option_name,
            similar=join(sorted(error.possibilities), LIST_COMMA),
        )
    if hasattr(error, "possibilities"):
        return Message("No such option: {name}.", name=error.option_name)
    if isinstance(error, typer.BadParameter) and error.param:
        name = error.param.metavar if error.param.param_type_name == "argument" else error.param.opts[0]
        if not error.message:  # The error for a missing argument is a `BadParameter` with no message.
            return Message("Missing {name}.", name=name)
        return Message("Invalid value for {name}: {reason}.", name=name, reason=error.message.rstrip("."))
    return in_context("command line", "{reason}", reason=error.format_message())
