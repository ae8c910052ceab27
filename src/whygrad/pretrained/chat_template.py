"""This module fills in a published model's chat template, to give the text that `transformers` would.

The template is a stranger's program, so Jinja runs it within its sandbox.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _GenerationTag(Extension):
    """{% generation %} … {% endgeneration %} marks the assistant's part. It adds nothing to the text."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares `tags` as a mutable set.)

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)  # Skip the tag's name.
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def render_chat(
    template: str, messages: Sequence[Mapping[str, str]], special_tokens: Mapping[str, str]
) -> str:
    """Return the conversation so far as one text, followed by whatever opens the assistant's turn."""
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols]
    )
    sandbox.filters["tojson"] = _to_json
    return sandbox.from_string(template).render(
        special_tokens,
        messages=messages,
        tools=None,
        documents=None,
        add_generation_prompt=True,
        raise_exception=_refuse,
        strftime_now=datetime.now().strftime,
    )


def _to_json(value: object, ensure_ascii: bool = False, **layout: Any) -> str:
    """Write JSON as `transformers` does. Jinja's own filter would escape the text for a web page, and sort the keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


def _refuse(message: str) -> NoReturn:
    """Let a template refuse a conversation, for instance one whose roles do not alternate."""
    raise ValueError(message)
