import gzip
from pathlib import Path

import pytest
from corpus_files import FORMATS, PAIRS, mo, po, tsv, zipped

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError


def side(pairs, index):
    return "".join(pair[index] + "\n" for pair in pairs)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """folder({name: content}) writes the files under data/, and returns ["data"]."""
    monkeypatch.chdir(tmp_path)

    def folder(files):
        for name, content in files.items():
            Path("data", name).parent.mkdir(parents=True, exist_ok=True)
            Path("data", name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return ["data"]

    return folder


MIXED = {
    "a.tsv": tsv(PAIRS[:2]),
    "b/backwards.txt.gz": gzip.compress(tsv(pair[::-1] for pair in PAIRS[2:4]).encode()),
    "b/c.mo": mo(PAIRS[4:5]),
    "d.zip": zipped({"d.tmx": FORMATS["pairs.tmx"](PAIRS[5:6]), "LICENSE": "Free"}),
    "news.en": side(PAIRS[6:], 1),
    "news.zh": side(PAIRS[6:], 0),
}


def test_a_folder_of_any_formats_is_read_in_order_and_in_one_direction(folder):
    corpus = read_corpus(folder(MIXED))
    assert (corpus.pairs, corpus.source_language, corpus.target_language) == (PAIRS, "zh", "en")
    assert sorted(corpus.paths) == sorted(Path("data", name) for name in MIXED)
    assert read_corpus(corpus.location).digest() == corpus.digest()


def test_several_files_and_folders_and_an_archive_of_them_are_one_corpus(folder, save):
    folder(MIXED | {"README.md": "# Pairs"})
    assert read_corpus(sorted(map(str, Path("data").iterdir()))).pairs == PAIRS
    assert (
        read_corpus([save("all.zip", zipped({"a.tsv": tsv(PAIRS[:3]), "b.po": po(PAIRS[3:])}))]).pairs
        == PAIRS
    )


def test_paperwork_is_passed_over_and_strays_are_named(folder):
    silent = {"README.txt": "Read\tme\n", "LICENSE": "Free", ".git/a.tsv": "a\tb\n", "~$a.xlsx": "lock"}
    silent |= {"model/model.json": "{}", "model/realigned.tsv": "一\tone\n", "a.mo": mo([("旧", "Old")])}
    strays = {"notes.txt": "To do\n", "logo.png": b"\x89PNG", "alone.de": "Hund\n", "pom.xml": "<project/>"}
    strays |= {"package.json": '{"name": "a b", "about": "c d"}', "counts.csv": "1,2\n3,4\n", "empty.tsv": ""}
    corpus = read_corpus(folder({"a.po": po(PAIRS)} | silent | strays))
    assert corpus.pairs == PAIRS
    (note,) = corpus.notes
    assert [name for name in strays | silent if Path(name).name in note] == list(strays)


def test_a_damaged_file_in_a_folder_is_refused_by_name(folder):
    with pytest.raises(InputError, match=r"b\.tmx is not well-formed"):
        read_corpus(folder({"a.tsv": tsv(PAIRS), "b.tmx": "<tmx><body>"}))


def test_a_named_file_is_never_passed_over(folder):
    folder({"a.tsv": tsv(PAIRS), "b.txt": side(PAIRS, 0), "c.csv": ""})
    for name, problem in ("b.txt", "neither pairs"), ("c.csv", "is empty"), ("d.tsv", "does not exist"):
        with pytest.raises(InputError, match=f"{name}.* {problem}"):
            read_corpus(["data/a.tsv", f"data/{name}"])


def test_a_folder_with_no_corpus_says_what_it_holds(folder):
    with pytest.raises(InputError, match=r"holds no corpus, only .*a\.docx"):
        read_corpus(folder({"a.docx": "?"}))


def test_skipped_lines_have_their_files_and_an_untranslated_catalogue_is_only_counted(folder):
    corpus = read_corpus(folder({"a.tsv": tsv(PAIRS), "b.tsv": tsv(PAIRS[:1]), "c.po": po([("新", "")])}))
    assert corpus.skipped == {"duplicate": [1], "untranslated": [4]}
    assert {reason: Path(file).name for reason, (file,) in corpus.skipped_files.items()} == {
        "duplicate": "b.tsv",
        "untranslated": "c.po",
    }


@pytest.mark.parametrize(
    "names",
    ["train.tsv test.tsv", "train/a.tsv valid.tsv", "news_train.tsv news_dev.tsv", "a.tsv test2016.tsv"],
)
def test_training_and_held_out_data_are_joined_only_by_name(folder, names):
    files = dict(zip(names.split(), [tsv(PAIRS[:4]), tsv(PAIRS[4:])], strict=True))
    with pytest.raises(InputError, match=r"kept apart.*--valid"):
        read_corpus(folder(files))
    assert read_corpus([f"data/{name}" for name in files]).pairs == PAIRS


@pytest.mark.parametrize("names", ["test/a.tsv test/b.tsv", "dpkg-dev.tsv latest.tsv", "extra.tsv train.tsv"])
def test_other_names_are_not_taken_for_held_out_data(folder, names):
    files = dict(zip(names.split(), [tsv(PAIRS[:4]), tsv(PAIRS[4:])], strict=True))
    assert read_corpus(folder(files)).pairs == PAIRS


OPEN = {"de": "Öffnen", "nah": "Tlapoa", "pt": "Abre", "pt_BR": "Abrir", "zh_CN": "打开", "zh_TW": "開啟"}


@pytest.mark.parametrize("layout", ["{}/LC_MESSAGES/app.mo", "po/{}.po"])
def test_a_locale_tree_gives_the_language_asked_for(folder, layout):
    write = mo if layout.endswith(".mo") else po
    tree = folder(
        {layout.format(tag): write([("Open", text)], f"Language: {tag}\n") for tag, text in OPEN.items()}
    )
    for flags in {}, {"source": "en"}, {"target": "fr"}:
        with pytest.raises(InputError, match=r"de, nah, pt, pt_BR, zh, zh_TW\. Choose one with --to"):
            read_corpus(tree, **flags)
    for asked, tag in {
        "German": "de",
        "nah": "nah",
        "pt": "pt",
        "pt-br": "pt_BR",
        "zh-Hant": "zh_TW",
    }.items():
        assert read_corpus(tree, target=asked).pairs == [("Open", OPEN[tag])]
    corpus = read_corpus(tree, source="zh", target="en")
    assert corpus.pairs == [("打开", "Open")]
    assert "not those for de, nah, pt, pt_BR, zh_TW" in corpus.notes[-1]


def test_a_folder_of_several_languages_needs_a_choice(folder):
    location = folder({"a.tsv": tsv([("zh", "en"), *PAIRS]), "b.tsv": "de\ten\nEin Hund.\tA dog.\n"})
    with pytest.raises(InputError, match=r"mixes languages.*b\.tsv.*--from and --to"):
        read_corpus(location)
    corpus = read_corpus(location, source="de", target="en")
    assert corpus.pairs == [("Ein Hund.", "A dog.")]
    assert "the languages are others" in corpus.notes[0]
