"""This module defines `Message`, the one type for anything that whygrad says to a person.

The code holds a message's English. Its Chinese is in the gettext catalogue in `locale/`, which is read on first use.
A message keeps its template and its fields apart until it is shown, so the same message can be worded in either
language, and for a command, for Python or for a web page:

    Message("{path} has {count:,} rows. Give {--sheet} to choose another sheet.", path=path, count=count)

A field whose name is a flag, such as `{--sheet}` or `{--to zh}`, is an `Option`. The command line shows it as a flag,
Python as an argument's name, and the browser interface as a form's label.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from gettext import NullTranslations

Language = Literal["en", "zh"]

LOCALE_FOLDER = Path(__file__).with_name("locale")
# A flag's argument in Python is usually its name with underscores for dashes. These are the exceptions.
ARGUMENT_NAMES = {
    "--from": "source",
    "--to": "target",
    "-o": "folder",
    "--cell": "cells",
    "--n-best": "count",
}
SWITCHES = ("--resume", "--overwrite")  # flags with no value, which Python spells as `name=True`


class Option(NamedTuple):
    """A setting that a message mentions: its flag, and the value that goes with it, if any."""

    flag: str
    value: object = None

    @classmethod
    def named(cls, name: str, value: object = None) -> "Option":
        """Make the option for a setting's name in Python, such as `batch_tokens`."""
        return cls("--" + name.replace("_", "-"), value)

    def as_flag(self) -> str:
        """Spell the option as it is typed in a command: --lr 0.1."""
        if self.value is None:
            return self.flag
        return f"{self.flag} {self.value}"

    def as_argument(self) -> str:
        """Spell the option as it is passed in Python: `lr=0.1`."""
        name = self.flag.lstrip("-").replace("-", "_")
        name = ARGUMENT_NAMES.get(self.flag, name)
        if name.startswith("no_"):
            return f"`{name.removeprefix('no_')}=False`"
        if self.flag in SWITCHES:
            return f"`{name}=True`"
        if self.value is None:
            return f"`{name}`"
        # A value from a template is always a string, so one that starts with a digit is taken for a number.
        if isinstance(self.value, str) and not self.value[:1].isdigit():
            return f'`{name}="{self.value}"`'
        return f"`{name}={self.value}`"


# A function that spells an option for one kind of reader, such as `Option.as_flag`.
Spelling = Callable[[Option], str]


class Template(NamedTuple):
    """What a message is looked up by in the catalogue."""

    english: str
    plural: str | None = None  # the English for when the field `count` is not 1
    context: str | None = None  # tells apart two messages whose English is the same
    chinese: str | None = None  # only for text that is not in the catalogue, such as a user's own

    def to(self, language: Language, count: Any) -> str:
        """Return the template in that language, with its fields still to be filled in."""
        if language == "en":
            return self.plural if self.plural and count != 1 else self.english
        if self.chinese is not None:
            return self.chinese
        catalogue = chinese_catalogue()
        if self.plural:
            return catalogue.ngettext(self.english, self.plural, int(count))
        if self.context:
            return catalogue.pgettext(self.context, self.english)
        return catalogue.gettext(self.english)


class Message(str):
    """A message is a string: its English wording, with options spelled as flags. `to` gives any other wording.

    The template must be a literal, so that it can be extracted for the catalogue. Users' text goes in the fields,
    where braces mean nothing. A field may be another message, which is then worded in the same language.
    """

    template: Template
    fields: dict[str, Any]

    def __new__(cls, template: str | Template, /, **fields: Any) -> "Message":
        if isinstance(template, str):
            template = Template(template)
        message = super().__new__(cls, _fill(template, fields, "en", Option.as_flag))
        message.template = template
        message.fields = fields
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[Template], dict[str, Any]]:
        """Let `pickle` and `copy` make the message again from its template, and not from its English."""
        return (self.template,), self.fields

    def to(self, language: Language, spell: Spelling = Option.as_flag) -> str:
        """Word the message in a language, with each option spelled by `spell`."""
        return _fill(self.template, self.fields, language, spell)

    @property
    def en(self) -> str:
        return self.to("en")

    @property
    def zh(self) -> str:
        return self.to("zh")

    def first_option(self) -> Option | None:
        """Return the option that the message starts with, or None. A message that starts with an option is about it."""
        for text_before, name, _, _ in Formatter().parse(self.template.english):
            if text_before or not name:
                return None
            value = _field(name, self.fields)
            if isinstance(value, Message):
                return value.first_option()
            return value if isinstance(value, Option) else None
        return None


def plural(singular: str, plural: str, /, count: int, **fields: Any) -> Message:
    """Make a message whose English depends on a number: plural("{count} row", "{count} rows", count=n)."""
    return Message(Template(singular, plural), count=count, **fields)


def in_context(context: str, english: str, /, **fields: Any) -> Message:
    """Make a message whose English has another meaning elsewhere, and so needs Chinese of its own."""
    return Message(Template(english, context=context), **fields)


def bilingual(english: str, chinese: str) -> Message:
    """Make a message of two finished texts that are not in the catalogue, such as a user's own caption."""
    return Message(Template(_escape(english), chinese=_escape(chinese)))


def join(parts: Iterable[object], separator: str) -> Message:
    """Join messages, options or plain values into one message. The separator is usually one of those below."""
    fields = {f"part{number}": part for number, part in enumerate(parts)}
    template = "{separator}".join("{" + name + "}" for name in fields)
    return Message(Template(template, chinese=template), separator=separator, **fields)


def render(text: str, language: Language, spell: Spelling = Option.as_flag) -> str:
    """Word a message in a language. Any other string, such as a user's text or a name, stays as it is."""
    return text.to(language, spell) if isinstance(text, Message) else text


def for_python(text: str, language: Language = "en") -> str:
    """Word a message for a Python program, where settings are arguments and not flags."""
    return render(text, language, Option.as_argument)


@cache
def chinese_catalogue() -> "NullTranslations":
    """Read the compiled catalogue. A command in English never calls this, and so need not import gettext."""
    import gettext

    return gettext.translation("whygrad", LOCALE_FOLDER, ["zh_CN"])


def _escape(text: str) -> str:
    """Double the braces, so that a text can serve as a template with no fields."""
    return text.replace("{", "{{").replace("}", "}}")


def _field(name: str, fields: dict[str, Any]) -> Any:
    """Return the value of a template's field. A name such as "--to zh" is itself the value: an `Option`."""
    if name.startswith("-"):
        return Option(*name.split(" ", 1))
    return fields[name]


class _Filler(Formatter):
    """This formatter fills a template in as `str.format` does, and words the fields that are messages or options."""

    def __init__(self, language: Language, spell: Spelling) -> None:
        self.language = language
        self.spell = spell

    def get_field(self, name: str, arguments: Any, fields: Any) -> tuple[Any, str]:
        value = _field(name, fields)
        if isinstance(value, Option):
            return self.spell(value), name
        if isinstance(value, Message):
            return value.to(self.language, self.spell), name
        return value, name


def _fill(template: Template, fields: dict[str, Any], language: Language, spell: Spelling) -> str:
    text = template.to(language, fields.get("count"))
    return _Filler(language, spell).vformat(text, (), fields)


# Separators for `join`. They are kept out of the catalogue, which would take the empty Chinese of `SENTENCE_SPACE` for
# a missing translation.
LIST_COMMA = bilingual(", ", "、")
CLAUSE_COMMA = bilingual(", ", "，")
SEMICOLON = bilingual("; ", "；")
SENTENCE_SPACE = bilingual(" ", "")
