"""This module translates gettext's PO and POT files. It fills the empty entries, and marks them fuzzy (to review).

No other entry is touched. The header gets what gettext then needs: the language, its plural forms, and a charset
that can hold the translations. polib checks the syntax, but it does not say where an entry's parts lie and would write
them all anew, so the entries are found here with a regular expression.

A *passage* is one text for the translator. An entry's *forms* are its msgstr strings: a single string, or one for each
of the language's plural forms. This entry is filled, with the two forms of German:

    #, fuzzy, c-format
    msgid "%d file"
    msgid_plural "%d files"
    msgstr[0] "%d Datei"
    msgstr[1] "%d Dateien"
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from whygrad.data.po_syntax import QUOTED_STRINGS, catalogue_language, parse_po, plural_rule
from whygrad.files.archives import File
from whygrad.localize.documents.document import Document
from whygrad.localize.documents.format_directives import can_use_singular, repair_directives
from whygrad.localize.documents.source import Edit
from whygrad.localize.passages import Passage, text_of
from whygrad.messages import Message
from whygrad.text.languages import language_code, normalize_tag

# This matches one entry, with all the comments before it. At the end of the file it matches the last comments alone.
ENTRY = re.compile(
    r"(?:(?:\s*+#(?!~).*+)*+\s*+#~.*+)*+"  # obsolete entries (#~), with their own comments
    r"(?P<comments>(?:\s*+#(?!\|).*+)*+)\s*+"  # "#: main.c:12", "#, c-format"
    r"(?P<previous>(?:#.*+\s*+)*+)"  # the previous source (#|), which must stay directly above the msgid
    r"(?:"
    rf"(?P<context>msgctxt{QUOTED_STRINGS}\s*+)?"
    rf"msgid(?P<singular>{QUOTED_STRINGS})\s*+"
    rf"(?:msgid_plural(?P<plural>{QUOTED_STRINGS})\s*+)?"
    rf"(?P<forms>(?:\s*+msgstr(?:\[\d+\])?{QUOTED_STRINGS})++)"
    r")?"
)
Entry = re.Match[str]  # a match of ENTRY

STRING_CONTENT = re.compile(r'"((?:[^"\\\n]|\\.)*+)"')  # what is inside one pair of quotes
FLAGS_LINE = re.compile(r"(?m)^[ \t]*#,(?P<flags>.*)")  # "#, fuzzy, c-format"
ESCAPE = re.compile(r"(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+|\\.")  # bytes such as \303\xa9, or else \n or \"
CONTROL_CHARACTER = re.compile("[\x01-\x09\x0b-\x1f]")

MAX_PLURAL_FORMS = 10
FALLBACK_PLURAL_FORMS = "nplurals=2; plural=(n != 1);"


class PluralForms(NamedTuple):
    """A valid Plural-Forms field of a header."""

    field: str  # "nplurals=2; plural=(n != 1);"
    form_count: int
    form_by_count: list[int]  # at index n, the form that a count of n takes: [1, 0, 1, 1, …] in English


class EmptyEntry(NamedTuple):
    """An entry that is to be filled."""

    entry: Entry
    flags: list[str]
    sources: list[str]  # the text that each of its forms is translated from


class PoDocument(Document):
    """A PO or POT file. Its passages are the distinct sources of each empty entry, as plain text.

    `Document` calls the first two methods as the file is opened. Its `self.source` is the whole file's text, while a
    plain `source` here is a msgid or a msgid_plural.
    """

    def _read_declarations(self, file: File) -> None:
        self._header_fields: dict[str, str] = parse_po(file).metadata
        self._is_template = file.suffix == ".pot"
        self.target_language = self.target_language or catalogue_language(file)

    def _find_passages(self) -> None:
        """Find the empty entries, and settle the header's fields, which decide how many forms each entry gets."""
        entries = list(self._iter_entries())
        self._header = next(filter(self._is_header, entries), None)
        messages = [entry for entry in entries if entry is not self._header]
        empty = [entry for entry in messages if not any(STRING_CONTENT.findall(entry["forms"]))]
        is_untranslated = len(empty) == len(messages)

        self._new_fields: dict[str, str] = {}  # to be set in the header, if any entry is filled
        language = self._settle_language(is_untranslated)
        needs_plurals = any(entry["plural"] for entry in empty)
        plural_forms = self._settle_plural_forms(language, is_untranslated, needs_plurals)

        self._empty_entries = [self._plan_entry(entry, plural_forms) for entry in empty]
        for empty_entry in self._empty_entries:
            self.passages += [[source.strip()] for source in _sources_to_translate(empty_entry)]

    def _iter_entries(self) -> Iterator[Entry]:
        """Yield the entries in order, and refuse the file if anything but comments is left after them."""
        text = self.source.text
        entry = ENTRY.match(text)
        while entry and entry["forms"]:
            yield entry
            entry = ENTRY.match(text, entry.end())
        if entry and entry.end() < len(text):
            problem = Message("an entry needs a msgid and a msgstr, each in quotes.")
            raise self.source.error_at(entry.end(), problem)

    def _is_header(self, entry: Entry) -> bool:
        return not entry["context"] and not self._decode_strings(entry["singular"])

    def _settle_language(self, is_untranslated: bool) -> str:
        """Return the catalogue's language: the one that it declares, or else the one asked for, or else ""."""
        declared = self._header_fields.get("Language", "")
        code = language_code(declared)
        # The declared language is ignored if it is unknown, or if the file is a template. An English catalogue with no
        # translations counts as a template, as projects use it as one.
        if not code or self._is_template or (is_untranslated and code == "en"):
            declared = ""
        source_language = self._header_fields.get("X-Source-Language") or None
        self.languages = (source_language, declared or None)
        if declared or not self.target_language:
            return declared
        self._new_fields["Language"] = normalize_tag(self.target_language)
        return self._new_fields["Language"]

    def _settle_plural_forms(self, language: str, is_untranslated: bool, needs_plurals: bool) -> PluralForms:
        """Choose the first valid plural forms among the header's own, the language's usual ones, and English's two."""
        own = self._header_fields.get("Plural-Forms", "")
        usual = _usual_plural_forms(language)
        # A template's header has the rule of the template's own language, so there the target's usual rule comes first.
        declared_code = language_code(self._header_fields.get("Language", ""))
        is_for_another_language = is_untranslated and language and declared_code != language_code(language)
        preferred = [usual, own] if is_for_another_language else [own, usual]
        parsed = (_parse_plural_forms(field) for field in [*preferred, FALLBACK_PLURAL_FORMS])
        chosen = next(forms for forms in parsed if forms is not None)
        if needs_plurals and chosen.field not in preferred:
            self.notes.append(
                Message(
                    "{name}: its language's plural forms are not known; assumed two.", name=self.source.name
                )
            )
        # A catalogue that has neither the field nor any plural entry does not gain the field.
        if chosen.field != own and (own or "msgid_plural" in self.source.text):
            self._new_fields["Plural-Forms"] = chosen.field
        return chosen

    def _plan_entry(self, entry: Entry, plural_forms: PluralForms) -> EmptyEntry:
        """Choose the source of each form of an entry. That is the plural, except perhaps for the form that 1 takes."""
        flags = []
        for line in self._find_flag_lines(entry):
            flags += re.findall(r"[^\s,]+", line["flags"])
        singular = self._decode_strings(entry["singular"])
        if not entry["plural"]:
            return EmptyEntry(entry, flags, [singular])
        plural = self._decode_strings(entry["plural"])
        sources = [plural] * plural_forms.form_count
        form_for_one = plural_forms.form_by_count[1]
        is_only_for_one = plural_forms.form_by_count.count(form_for_one) == 1
        # A language with one form, such as Chinese, uses it for every count, so it is translated from the plural.
        # `can_use_singular` refuses a singular such as "One file" if its form also serves other counts, or if its
        # format directives do not fit the plural's.
        if plural_forms.form_count > 1 and can_use_singular(singular, plural, flags, is_only_for_one):
            sources[form_for_one] = singular
        return EmptyEntry(entry, flags, sources)

    def _find_flag_lines(self, entry: Entry) -> list[re.Match[str]]:
        """Return the "#," lines of an entry. Their offsets count from the start of its comments."""
        comments = self.source.text[entry.start("comments") : entry.end("previous")]
        return list(FLAGS_LINE.finditer(comments))

    def fill(self, translations: Sequence[Passage]) -> bytes:
        """Return the catalogue with its empty entries filled. It becomes UTF-8 if its own charset will not do."""
        edits = list(self._make_edits(translations))
        codec = self.source.codec
        if not edits:
            return (self.source.byte_order_mark + self.source.apply(edits=[])).encode(codec)
        fields = dict(self._new_fields)
        # gettext reads no byte order mark, and no encoding but the one that the header names.
        can_keep_codec = self._declares_charset(codec) and all(
            self.source.can_encode(edit.text) for edit in edits
        )
        if not can_keep_codec:
            if codec != "utf-8":
                self._note_change_to_utf8()
            codec = "utf-8"
            fields["Content-Type"] = "text/plain; charset=UTF-8"
        if fields:
            edits.insert(0, self._edit_header(fields))
        return self.source.apply(edits).encode(codec, "replace")

    def _make_edits(self, translations: Sequence[Passage]) -> Iterator[Edit]:
        """Yield the edits that fill each empty entry and mark it fuzzy."""
        if len(translations) != len(self.passages):
            raise ValueError("There must be one translation for each passage.")
        texts = map(text_of, translations)
        for empty in self._empty_entries:
            translation_of = {
                source: self._fit_translation(next(texts), source, empty)
                for source in _sources_to_translate(empty)
            }
            # A blank source was not translated, and is copied.
            forms = [translation_of.get(source, source) for source in empty.sources]
            if "fuzzy" not in empty.flags:
                yield self._mark_fuzzy(empty.entry)
            yield Edit(*empty.entry.span("forms"), _write_forms(forms, is_plural=bool(empty.entry["plural"])))

    def _fit_translation(self, translation: str, source: str, empty: EmptyEntry) -> str:
        """Return a translation with the source's space round it, or the source if the translation cannot be used."""
        # This doubles any stray % or brace, and gives None if the format directives, such as %s, are not the source's.
        repaired = repair_directives(translation.replace("\0", "").strip(), source.strip(), empty.flags)
        if repaired:
            return source.replace(source.strip(), repaired)
        problem = Message(
            "the translation was empty or did not fit the placeholders, so the source was copied."
        )
        self.notes.append(self.source.message_at(empty.entry.start("singular"), problem))
        return source

    def _mark_fuzzy(self, entry: Entry) -> Edit:
        """Add the fuzzy flag to an entry. It goes in the last line of flags, as gettext heeds no other."""
        if flag_lines := self._find_flag_lines(entry):
            position = entry.start("comments") + flag_lines[-1].start("flags")
            return Edit(position, position, " fuzzy,")
        position = entry.start("previous")
        return Edit(position, position, "#, fuzzy\n")

    def _edit_header(self, fields: dict[str, str]) -> Edit:
        """Set these fields in the header and keep its others. A catalogue that has no header gets one."""
        lines = self._decode_strings(self._header["forms"]).splitlines() if self._header else []
        to_set = dict(fields)
        if not lines:
            to_set = {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"} | to_set
        for index, line in enumerate(lines):
            name = line.partition(":")[0].strip()
            if name in to_set:
                lines[index] = f"{name}: {to_set.pop(name)}"
        lines += [f"{name}: {value}" for name, value in to_set.items()]
        strings = [f'"{polib.escape(line)}\\n"' for line in lines]
        msgstr = "\n".join(['msgstr ""', *strings])
        if self._header:
            return Edit(*self._header.span("forms"), msgstr)
        return Edit(start=0, stop=0, text=f'msgid ""\n{msgstr}\n\n')

    def _declares_charset(self, codec: str) -> bool:
        """Tell whether the header names this codec, and gettext can read it."""
        _, _, charset = self._header_fields.get("Content-Type", "").partition("charset=")
        try:
            return codecs.lookup(charset).name == codec and not codec.startswith(("utf-16", "utf-32"))
        except LookupError:
            return False

    def _decode_strings(self, strings: str) -> str:
        """Join quoted strings, and decode their escapes. polib knows neither \\a nor those that stand for bytes."""
        return ESCAPE.sub(self._decode_escape, "".join(STRING_CONTENT.findall(strings)))

    def _decode_escape(self, match: re.Match[str]) -> str:
        escape = match[0]
        # Any other character after a backslash stands for itself, as in \" and \\. So does an x with no hex digits.
        if escape[1] not in "abfnrtvx01234567" or escape == "\\x":
            return escape[1]
        # Python has C's escapes. Latin-1 turns each character that they give into the byte of that value.
        encoded = escape.encode().decode("unicode_escape").encode("latin-1", "replace")
        # Bytes beyond ASCII are in the file's own encoding. ASCII ones are not read in it, as it might be UTF-16.
        return encoded.decode("utf-8" if encoded.isascii() else self.source.codec, "replace")


def _sources_to_translate(empty: EmptyEntry) -> list[str]:
    """Return an entry's distinct sources that are not blank."""
    return [source for source in dict.fromkeys(empty.sources) if source.strip()]


def _usual_plural_forms(language: str) -> str:
    """Return the Plural-Forms field that Babel has for a language, or ""."""
    if not language:
        return ""
    try:
        without_variant, _, _ = normalize_tag(language).partition("@")  # as in sr@latin
        return get_plural(without_variant).plural_forms
    except (ValueError, UnknownLocaleError):
        return ""


def _parse_plural_forms(field: str) -> PluralForms | None:
    """Parse a field such as "nplurals=2; plural=(n != 1);". Return None if its rule does not fit its count."""
    rule = plural_rule(field)
    nplurals = re.search(r"nplurals\s*=\s*(\d{1,2})\b", field)
    if not rule or not nplurals:
        return None
    form_count = int(nplurals[1])
    is_valid = min(rule) >= 0 and max(rule) < form_count <= MAX_PLURAL_FORMS
    return PluralForms(field, form_count, rule) if is_valid else None


def _write_forms(forms: list[str], is_plural: bool) -> str:
    if not is_plural:
        return "msgstr" + _quote(forms[0])
    return "\n".join(f"msgstr[{index}]{_quote(form)}" for index, form in enumerate(forms))


def _quote(text: str) -> str:
    """Return what follows "msgstr" for this text, escaped and wrapped as gettext does it."""
    # polib writes only whole entries, so a dummy msgid is written and then cut off.
    entry = str(polib.POEntry(msgid="-", msgstr=text))
    quoted = entry.removeprefix('msgid "-"\nmsgstr').rstrip("\n")
    # Any control character that polib left as it was becomes an octal escape.
    return CONTROL_CHARACTER.sub(lambda match: f"\\{ord(match[0]):03o}", quoted)
