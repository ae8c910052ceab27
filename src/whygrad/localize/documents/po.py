"""gettext's PO and POT: empty entries are filled and marked fuzzy. No other entry is touched."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from whygrad.data.corpora.formats.catalogues import language_of, parse_po, plural_rule
from whygrad.files.archives import File
from whygrad.localize.documents.directives import can_stand_for, mended
from whygrad.localize.documents.document import Document
from whygrad.localize.documents.source import Edit
from whygrad.localize.passages import Passage, text_of
from whygrad.text.languages import language_code, variety

STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"')
STRINGS = r'(?:\s*+"(?:[^"\\\n]|\\.)*+")++'
# polib checks the syntax, but does not say where an entry's parts lie, and would write them all anew.
ENTRY = re.compile(
    r"(?:(?:\s*+#(?!~).*+)*+\s*+#~.*+)*+"  # obsolete entries, with their comments
    r"(?P<comments>(?:\s*+#(?!\|).*+)*+)\s*+(?P<body>(?:#.*+\s*+)*+)"
    rf"(?:(?P<context>msgctxt{STRINGS}\s*+)?msgid(?P<singular>{STRINGS})\s*+"
    rf"(?:msgid_plural(?P<plural>{STRINGS})\s*+)?(?P<forms>(?:\s*+msgstr(?:\[\d+\])?{STRINGS})++))?"
)
ESCAPE = re.compile(r"(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+|\\.")
MOST_FORMS = 10
TWO_FORMS = "nplurals=2; plural=(n != 1);"


class Empty(NamedTuple):
    entry: re.Match[str]
    flags: list[str]
    sources: list[str]  # the text that each form translates


class Po(Document):
    def filled(self, translations: Sequence[Passage]) -> bytes:
        edits = list(self._edits(translations))
        if not edits:
            return (self.source.mark + self.source.edited([])).encode(self.source.codec)
        codec, fields = self.source.codec, dict(self._mended_fields)
        # gettext reads no byte order mark, and no encoding but the one that the header names.
        if not (self._declares(codec) and all(self.source.can_hold(edit.text) for edit in edits)):
            if codec != "utf-8":
                self._note_utf8()
            codec, fields["Content-Type"] = "utf-8", "text/plain; charset=UTF-8"
        return self.source.edited([*self._header_edits(fields), *edits]).encode(codec, "replace")

    def _prepare(self, file: File) -> None:
        self._fields: dict[str, str] = parse_po(file).metadata
        stated = self._fields.get("Language", "")
        self._language = stated if language_code(stated) and file.suffix != ".pot" else ""
        self.target_language = self.target_language or language_of(file)

    def _read(self) -> None:
        entries = list(self._entries())
        self._header = next((e for e in entries if not e["context"] and not self._text(e["singular"])), None)
        messages = [entry for entry in entries if entry is not self._header]
        empty = [entry for entry in messages if not any(STRING.findall(entry["forms"]))]
        rule = self._settle_header(is_blank=len(empty) == len(messages))
        if self._has_guessed_forms and any(entry["plural"] for entry in empty):
            self.notes.append(f"{self.source.name}: its language's plural forms are not known; assumed two.")
        self._empty, is_for_one = [], rule.count(rule[1]) == 1
        for entry in empty:
            flags = re.findall(r"[^\s,]+", ",".join(re.findall(r"(?m)^[ \t]*#,(.*)", self._comments(entry))))
            sources = [singular := self._text(entry["singular"])]
            if entry["plural"]:
                sources = [plural := self._text(entry["plural"])] * self._count
                if self._count > 1 and can_stand_for(singular, plural, flags, is_for_one):
                    sources[rule[1]] = singular
            self._empty.append(Empty(entry, flags, sources))
            self.passages += [[text.strip()] for text in dict.fromkeys(sources) if text.strip()]

    def _entries(self) -> Iterator[re.Match[str]]:
        text, done = self.source.text, 0
        while (entry := ENTRY.match(text, done)) and entry["forms"]:
            yield entry
            done = entry.end()
        if entry and entry.end() < len(text):
            raise self.source.refusal(entry.end(), "an entry needs a msgid and a msgstr, each in quotes.")

    def _settle_header(self, is_blank: bool) -> list[int]:
        """Choose the language and its plural forms, and give the form for each count."""
        stated, wanted = self._language, self.target_language
        # A project's English catalogue serves as its template.
        if is_blank and language_code(stated) == "en":
            stated = ""
        self.languages = self._fields.get("X-Source-Language") or None, stated or None
        self._mended_fields, language = {}, stated or (variety(wanted) if wanted else "")
        header = self._fields.get("Language", "")
        if language and not stated:
            self._mended_fields["Language"] = language
        usual = ""
        with suppress(ValueError, UnknownLocaleError):
            usual = get_plural(variety(language).partition("@")[0]).plural_forms if language else ""
        own = self._fields.get("Plural-Forms", "")
        # A template's rule is that of the language that it is written in.
        is_template = is_blank and language and language_code(header) != language_code(language)
        for forms in (usual, own, TWO_FORMS) if is_template else (own, usual, TWO_FORMS):
            rule, count = plural_rule(forms), re.search(r"nplurals\s*=\s*(\d{1,2})\b", forms)
            if rule and count and min(rule) >= 0 and max(rule) < int(count[1]) <= MOST_FORMS:
                self._count, self._has_guessed_forms = int(count[1]), forms not in (own, usual)
                break
        if forms != own and (own or "msgid_plural" in self.source.text):
            self._mended_fields["Plural-Forms"] = forms
        return rule or []

    def _edits(self, translations: Sequence[Passage]) -> Iterator[Edit]:
        texts = (text_of(translation) for translation, _ in zip(translations, self.passages, strict=True))
        for entry, flags, sources in self._empty:
            done = {source: source for source in sources}
            for source in filter(str.strip, done):
                core = mended(next(texts).replace("\0", "").strip(), source.strip(), flags)
                if not core:
                    self.notes.append(
                        f"{self.source.at(entry.start('singular'))}: the translation was empty or did not fit "
                        "the placeholders, so the source was copied."
                    )
                done[source] = source.replace(source.strip(), core or source.strip())
            if "fuzzy" not in flags:
                yield self._marking(entry)
            names = [f"msgstr[{i}]" for i in range(len(sources))] if entry["plural"] else ["msgstr"]
            written = (_field(name, done[source]) for name, source in zip(names, sources, strict=True))
            yield Edit(*entry.span("forms"), "\n".join(written))

    def _marking(self, entry: re.Match[str]) -> Edit:
        # gettext heeds only the last line of flags.
        for found in [*re.finditer(r"(?m)^[ \t]*#,", self._comments(entry))][-1:]:
            place = entry.start("comments") + found.end()
            return Edit(place, place, " fuzzy,")
        return Edit(entry.start("body"), entry.start("body"), "#, fuzzy\n")

    def _comments(self, entry: re.Match[str]) -> str:
        return self.source.text[entry.start("comments") : entry.end("body")]

    def _header_edits(self, fields: dict[str, str]) -> Iterator[Edit]:
        if not fields:
            return
        lines = self._text(self._header["forms"]).splitlines() if self._header else []
        if not lines:
            fields = {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"} | fields
        for i, line in enumerate(lines):
            if (name := line.partition(":")[0].strip()) in fields:
                lines[i] = f"{name}: {fields.pop(name)}"
        lines += [f"{name}: {value}" for name, value in fields.items()]
        written = "\n".join(['msgstr ""', *(f'"{polib.escape(line)}\\n"' for line in lines)])
        if self._header:
            yield Edit(*self._header.span("forms"), written)
        else:
            yield Edit(0, 0, f'msgid ""\n{written}\n\n')

    def _declares(self, codec: str) -> bool:
        charset = self._fields.get("Content-Type", "").partition("charset=")[2]
        with suppress(LookupError):
            return codecs.lookup(charset).name == codec and not codec.startswith(("utf-16", "utf-32"))
        return False

    def _text(self, strings: str) -> str:
        """polib knows neither \\a nor the escapes that stand for bytes."""

        def unescaped(found: re.Match[str]) -> str:
            if found[0][1] not in "abfnrtvx01234567" or found[0] == "\\x":
                return found[0][1]
            data = found[0].encode().decode("unicode_escape").encode("latin-1", "replace")
            return data.decode("utf-8" if data.isascii() else self.source.codec, "replace")

        return ESCAPE.sub(unescaped, "".join(STRING.findall(strings)))


def _field(name: str, text: str) -> str:
    """Wrapped as gettext wraps it."""
    written = str(polib.POEntry(msgid="-", msgstr=text)).removeprefix('msgid "-"\nmsgstr').rstrip("\n")
    return name + re.sub("[\x01-\x09\x0b-\x1f]", lambda found: f"\\{ord(found[0]):03o}", written)
