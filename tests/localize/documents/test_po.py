import shutil
import subprocess

import polib
import pytest
from stand_ins import Hostile, same, saying, shown, through, upper

from whygrad.localize.documents import open_document

HEADER = 'msgid ""\nmsgstr ""\n"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""
ENTRIES = r"""#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, python-format
msgid "%(n)s day"
msgid_plural "%(n)s days"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "One copy in %s"
msgid_plural "%d copies in %s"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "\nSay \"hi\" to {name}\\\a\033\n"
msgstr ""

msgctxt "blank"
msgid " "
msgstr ""
"""


def test_only_empty_entries_are_filled_and_each_is_marked():
    entries = (
        '#: a.c:1\n{0}#| msgid "Old"\nmsgid "Open "\nmsgstr "{1}"\n\n'
        '#, fuzzy\n#~ msgid "Gone"\n#~ msgstr ""\n\n'
        '#,{2} no-wrap\nmsgctxt "menu"\nmsgid ""\n"Qu"\n"it"\nmsgstr "{3}"\n\n'
        '#, fuzzy\nmsgid "Cut"\nmsgstr "Schnitt"\n\nmsgid   "Save"\nmsgstr ""\n"Spei"\n"chern"\n'
    )
    filled = HEADER + entries.format("#, fuzzy\n", "OPEN ", " fuzzy,", "QUIT")
    assert through("a.po", HEADER + entries.format("", "", "", ""), upper) == filled


@pytest.mark.parametrize(
    ("language", "files", "days"),
    [
        ("de", ["One file", "%d files"], ["%(n)s day", "%(n)s days"]),
        ("zh", ["%d files"], ["%(n)s days"]),
        ("ru", ["%d files"] * 3, ["%(n)s day", "%(n)s days", "%(n)s days"]),  # 21 takes the form of 1
        ("ar", ["%d files", "One file", *["%d files"] * 4], ["%(n)s days", "%(n)s day", *["%(n)s days"] * 4]),
    ],
)
def test_a_template_gets_the_plural_forms_of_the_target_language(language, files, days):
    catalogue = polib.pofile(through("a.pot", TEMPLATE + ENTRIES, same, target_language=language))
    assert [[*entry.msgstr_plural.values()] for entry in catalogue[:2]] == [files, days]
    assert catalogue.metadata["Language"] == language
    assert catalogue.metadata["Plural-Forms"].startswith(f"nplurals={len(files)};")


def test_a_catalogues_own_language_and_plural_forms_hold():
    header = HEADER.replace('"Language: de', '"Plural-Forms: nplurals=1; plural=0;\\n"\n"Language: tr')
    document = open_document("a.po", (header + ENTRIES).encode(), target_language="tr")
    filled = document.fill(document.passages).decode()
    assert document.languages == (None, "tr")
    assert filled.startswith(header)
    assert "msgstr[1]" not in filled


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize("header", ["", HEADER, TEMPLATE, "\ufeff" + HEADER])
@pytest.mark.parametrize("language", ["de", "fr", "ja", "pl", "ru", "ar", None])
def test_msgfmt_accepts_whatever_the_translator_writes(tmp_path, header, language):
    hostile = Hostile(language or 0)
    for translate in same, hostile, lambda passage: [*hostile(passage), *passage, *hostile(passage)]:
        filled = through("a.po", header + ENTRIES, translate, target_language=language)
        command = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "a.mo", "-"]
        checked = subprocess.run(command, input=filled.encode(), capture_output=True)
        assert checked.returncode == 0, checked.stderr
        assert [entry.fuzzy for entry in polib.pofile(filled)] == [True] * 5


def test_escapes_are_read_and_written():
    assert shown("a.po", ENTRIES)[-1] == 'Say "hi" to {name}\\\a\033'
    assert r'"Say \"hi\" to {name}\\\007\033\n"' in through("a.po", ENTRIES, same)


def test_a_stray_percent_sign_is_doubled_and_a_lost_placeholder_is_told():
    document = open_document("a.po", (HEADER + '#, c-format\nmsgid "%d of all"\nmsgstr ""\n').encode())
    assert document.fill([["%d von 100% da"]]).endswith(b'msgstr "%d von 100%% da"\n')
    assert not document.notes
    assert document.fill([["alle"]]).endswith(b'msgstr "%d of all"\n')
    assert "line 7" in document.notes[0]


def test_the_declared_encoding_stays_unless_it_lacks_a_character():
    data = (HEADER.replace("UTF-8", "ISO-8859-1") + '# für\nmsgid "a"\nmsgstr ""\n').encode("latin-1")
    assert through("a.po", data, saying("ä")).endswith(b'# f\xfcr\n#, fuzzy\nmsgid "a"\nmsgstr "\xe4"\n')
    assert through("a.po", data, saying("„")).decode() == HEADER + '# für\n#, fuzzy\nmsgid "a"\nmsgstr "„"\n'
