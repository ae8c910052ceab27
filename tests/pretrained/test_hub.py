"""Published translators by name and by their languages, from a stand-in for the hub."""

import json
import shutil
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient
from marian_models import save_marian, save_pickled
from stand_in_hub import COMMIT

from whygrad import InputError, Translator
from whygrad.tasks.translation.models import open_model
from whygrad.web.app import create_app

GERMAN = ["Das Haus ist klein.", "Ich mag Tee.", "Tom schläft."]
ENGLISH = ["The house is small.", "I like tea.", "Tom sleeps."]
FRENCH = ["La maison est petite.", "J'aime le thé.", "Tom dort."]
DE_EN, EN_ROA = "Helsinki-NLP/opus-mt-de-en", "Helsinki-NLP/opus-mt-en-roa"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The first has only an old pytorch_model.bin, as the real one does. The second writes a family of languages."""
    root = tmp_path_factory.mktemp("published")
    pairs = list(zip(GERMAN, ENGLISH, strict=True))
    model, _ = save_marian(root / "de-en", steps=60, pairs=pairs, corpus=pairs, languages=("de", "en"))
    save_pickled(root / "de-en", model.state_dict(), zipped=False)
    (root / "de-en" / "README.md").write_text("---\ntags:\n- translation\nlicense: apache-2.0\n---\n")
    pairs = list(zip(ENGLISH, FRENCH, strict=True))
    tagged = [(f">>fra<< {english}", french) for english, french in pairs]
    tagged += [(f">>ita<< {english}", FRENCH[0]) for english in ENGLISH]
    save_marian(
        root / "en-roa", steps=80, pairs=tagged, corpus=pairs, tags=["fra", "ita"], languages=("eng", "roa")
    )
    return {DE_EN: root / "de-en", EN_ROA: root / "en-roa"}


@pytest.fixture
def hub(hub, folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub.models |= folders
    return hub


@pytest.mark.parametrize("flags", [["-m", "opus-mt", "--from", "de", "--to", "en"], ["--from", "German"]])
def test_a_pairs_model_is_announced_and_downloaded_once(whygrad, hub, flags):
    code, output, said = whygrad("translate", GERMAN[0], *flags)
    assert (code, output) == (0, ENGLISH[0] + "\n"), said
    assert f"Downloading pytorch_model.bin (1 MB) from {hub.address}/{DE_EN}" in said
    assert "Licence: apache-2.0" in said

    hub.asked.clear()
    code, again, said = whygrad("translate", GERMAN[0], *flags)
    assert (again, hub.asked, "Downloading" in said) == (output, [], False)


def test_neither_pytorch_nor_the_network_is_needed_once_it_is_cached(hub, monkeypatch):
    Translator.load(source="de")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hub.asked.clear()
    program = "import sys; sys.modules['torch'] = None; from whygrad.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "translate", GERMAN[1], "--from", "de"], capture_output=True
    )
    assert (done.stdout.decode().strip(), hub.asked) == (ENGLISH[1], []), done.stderr.decode()


def test_chinese_and_english_stay_offline_and_a_doubtful_answer_names_the_stronger_model(whygrad, hub):
    assert "opus-mt" not in whygrad("translate", "我喜欢猫。", "--from", "zh", "--to", "en")[2]
    _, _, said = whygrad("translate", "Mitochondria oxidise pyruvate.", "--to", "zh-TW")
    assert said.endswith("whygrad translate -m opus-mt --from en --to zh-Hant\n")
    assert hub.asked == []


def test_a_pair_with_no_model_goes_through_english(whygrad, hub, save):
    languages = "--from", "de", "--to", "fr"
    code, output, said = whygrad("translate", *GERMAN, *languages)
    assert (code, output.splitlines()) == (0, FRENCH), said

    test = save("test.tsv", "".join(f"{a}\t{b}\n" for a, b in zip(GERMAN, FRENCH, strict=True)))
    assert json.loads(whygrad("evaluate", test, *languages, "--json")[1])["exact"] == 1
    page = save("page.html", f"<p><b>{GERMAN[1]}</b></p>")
    assert "<b>J'aime le thé.</b>" in whygrad("translate", "--input", page, *languages)[1].replace(
        "&#x27;", "'"
    )

    code, output, said = whygrad("why", GERMAN[1], *languages, "--json")
    assert (code, json.loads(output)["answer"], f"gives “{ENGLISH[1]}”" in said) == (0, FRENCH[1], True)
    code, _, said = whygrad("score", test, *languages)
    assert (code, "two models" in said) == (2, True)


def test_approved_translations_come_through_both_models(hub):
    memory = {GERMAN[1]: "Le thé me plaît. Beaucoup."}
    translator = Translator.load(source="de", target="fr", memory=memory, glossary={"Haus": "chaumière"})
    assert translator.translate([f"{GERMAN[2]} {GERMAN[1]}"]) == [f"{FRENCH[2]} Le thé me plaît. Beaucoup."]
    (found,) = translator.assess([GERMAN[0]])
    assert (found.source, "chaumière" in found.text.lower()) == (GERMAN[0], True)


def test_the_api_serves_a_pair_through_english(hub):
    client = TestClient(create_app("opus-mt", source="de", target="fr"), base_url="http://127.0.0.1:8000")
    assert [(one["code"], one["targets"]) for one in client.get("/languages").json()] == [
        ("de", ["fr"]),
        ("fr", []),
    ]
    answer = client.post("/translate", json={"q": GERMAN[0], "source": "de", "target": "fr"}).json()
    assert answer["translatedText"] == FRENCH[0]


def test_fine_tuning_takes_the_corpus_languages_and_records_the_revision(whygrad, hub, save, tmp_path):
    rows = "".join(f"{a}\t{b}\n" for a, b in zip(GERMAN, ENGLISH, strict=True))
    flags = "--init-from", "opus-mt", "--steps", 1, "--threads", 1, "--forget"
    code, _, said = whygrad("train", save("a.tsv", "de\ten\n" + rows), "-o", "tuned", *flags)
    assert code == 0, said
    origin = json.loads((tmp_path / "tuned" / "model.json").read_bytes())["training"]["origin"]
    assert (origin["published"], origin["revision"]) == (DE_EN, COMMIT)

    code, _, said = whygrad("train", save("b.tsv", "de\tfr\n" + rows), "-o", "other", *flags)
    assert (code, f"Name {DE_EN} or {EN_ROA}" in said) == (2, True)
    assert (EN_ROA, "model.safetensors") not in hub.downloads()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to", "fr"], "name both languages"),
        (["-m", "opus-mt"], "name both languages"),
        (["-m", "opus-mt", "--from", "en"], "both en"),
        (["-m", "opus-mt", "--from", "../x"], "names no language"),
        (["--from", "de", "--to", "ko"], "No OPUS-MT model from de to ko"),
        (["-m", "bundled", "--from", "de"], "cannot take --from de"),
        (["-m", "someone/else"], "no public model of that name"),
    ],
)
def test_what_cannot_be_found_is_refused_before_any_weights_are_fetched(whygrad, hub, flags, message):
    code, _, said = whygrad("translate", "Hallo.", *flags)
    assert (code, message in said) == (2, True), said
    assert {file for _, file in hub.downloads()} <= {"config.json"}


@pytest.mark.parametrize("shards", [1, 3])
def test_a_mirror_that_forbids_missing_files_works_and_so_does_its_cache(hub, tmp_path, shards):
    torch = pytest.importorskip("torch")
    wanted = open_model(hub.models[DE_EN]).model.parameters.flat
    hub.models[DE_EN] = folder = shutil.copytree(hub.models[DE_EN], tmp_path / "copy")
    save_pickled(folder, torch.load(folder / "pytorch_model.bin"), shards=shards)
    hub.forbids_missing = True
    assert (open_model(DE_EN).model.parameters.flat == wanted).all()
    hub.go_offline()
    assert (open_model(DE_EN).model.parameters.flat == wanted).all()
    with pytest.raises(InputError, match="unset HF_HUB_OFFLINE"):
        open_model(EN_ROA)


def test_an_optional_file_that_fails_to_come_is_an_error(hub):
    hub.broken["tokenizer_config.json"] = 400
    with pytest.raises(InputError, match=r"tokenizer_config\.json of .* it answered 400"):
        open_model(DE_EN)


def test_a_gated_model_says_how_to_log_in(hub):
    hub.gated.add(DE_EN)
    with pytest.raises(InputError, match=r"is gated.*hf auth login"):
        open_model(DE_EN)


def test_a_folder_with_the_publishers_name_hides_nothing_but_a_slip_among_ones_models_stays_at_home(
    hub, tmp_path, phrasebook_model
):
    (tmp_path / "Helsinki-NLP").mkdir()
    assert open_model(DE_EN).description == {"published": DE_EN, "revision": COMMIT}
    shutil.copytree(phrasebook_model, tmp_path / "runs" / "zh-en")
    hub.asked.clear()
    with pytest.raises(InputError, match="Give the folder that `train`"):
        open_model("runs/zh-eb")
    assert hub.asked == []
