"""Translating HTML: its text changes, and its tags stay."""

import re
from collections.abc import Iterator
from html import escape

from lxml import etree, html

from whygrad.errors import InputError

VERBATIM = "ancestor-or-self::*[self::script or self::style or self::code or self::pre or @translate='no']"


class Markup:
    """Each stretch of text between two tags is translated by itself."""

    def __init__(self, source: str) -> None:
        self.is_document = bool(re.match(r"\s*<(!doctype|html)", source, re.IGNORECASE))
        try:
            self.root = html.document_fromstring(source if self.is_document else f"<body>{source}")
        except (etree.ParserError, ValueError) as fault:
            raise InputError(f"Invalid request: q is not HTML ({fault})") from None
        self.stretches = self.root.xpath(f"//text()[normalize-space()][not({VERBATIM})]")
        self.texts = [" ".join(stretch.split()) for stretch in self.stretches]

    def filled(self, translations: Iterator[str]) -> str:
        for stretch in self.stretches:
            text = " " * stretch[0].isspace() + next(translations) + " " * stretch[-1].isspace()
            setattr(stretch.getparent(), "tail" if stretch.is_tail else "text", text)
        if self.is_document:
            return html.tostring(self.root.getroottree(), encoding="unicode")
        body = self.root.body
        return escape(body.text or "", False) + "".join(
            html.tostring(part, encoding="unicode") for part in body
        )
