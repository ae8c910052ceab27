"""Every command writes whole or not at all, and never over what it reads."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from short_runs import SETTINGS, contents, write_corpus

import whygrad as package
from whygrad.files import writing

TRAIN = ["train", "pairs.tsv", *SETTINGS.flags(), "--threads", "1"]
on_unix = pytest.mark.skipif(os.name == "nt", reason="needs links, or names that are not text")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "table.csv").write_text("x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(40)))
    (folder / "in.txt").write_bytes("他很忙。\n".encode())
    package.fit(folder / "table.csv", folder / "mlp")
    package.train(
        write_corpus(folder / "pairs.tsv"), folder / "translator", progress=False, **SETTINGS.given()
    )
    return folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))


def everything(folder=Path()):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "doctor -m mlp --html {made}/table.csv",
        "doctor -m mlp --html mlp/model.json",
        "explain -m mlp 3 --html table.csv",
        "translate -m translator --input in.txt --output ./in.txt",
        "translate -m translator 他 --output {made}/pairs.tsv",
        "translate -m translator 他 --output translator/source.spm",
        "translate -m translator 他 --output mlp",
        "corpus pairs.tsv --write pairs.tsv",
        "fit xor -o translator --overwrite",
        "train pairs.tsv -o mlp --overwrite",
        "doctor -m mlp --fix translator --overwrite",
    ],
)
def test_an_input_training_data_or_another_kind_of_model_is_never_overwritten(whygrad, made, line):
    before = everything(), everything(made)
    code, _, said = whygrad(*(word.format(made=made) for word in line.split()))
    assert (code, said.count("Error:")) == (2, 1)
    assert (everything(), everything(made)) == before


def test_a_predictor_is_not_saved_over_a_translator():
    before = everything()
    with pytest.raises(package.InputError, match="another kind of model"):
        package.Predictor.load("mlp").save("translator")
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    [
        "corpus pairs.tsv --write old.tsv",
        "translate -m translator 他 --output old.tsv",
        "explain -m mlp 3 --html old.html",
    ],
)
def test_a_full_disk_leaves_the_old_file_and_nothing_else(whygrad, monkeypatch, line):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (old := Path(line.split()[-1])).write_text("old")
    before = everything()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        code, _, said = whygrad(*line.split())
    assert (code, f"{old}: No space left" in said, everything()) == (2, True, before)
    assert (whygrad(*line.split())[0], everything().keys()) == (0, before.keys())
    assert old.read_bytes() != b"old"


@on_unix
def test_a_link_is_written_through_and_only_when_all_has_gone_well(whygrad):
    Path("old.txt").write_text("old")
    Path("old.txt").chmod(0o600)
    Path("link.txt").symlink_to("old.txt")
    before, command = everything(), ["translate", "-m", "translator", "--output", "link.txt"]
    assert (whygrad(*command, stdin=b"\xff\xfe\xff")[0], everything()) == (2, before)
    assert whygrad(*command, "他很忙。")[0] == 0
    assert (Path("link.txt").is_symlink(), Path("old.txt").stat().st_mode & 0o777) == (True, 0o600)
    assert Path("old.txt").read_text("utf-8") == whygrad(*command[:3], "他很忙。")[1]


def test_a_file_that_a_scanner_holds_for_a_moment_is_waited_for(whygrad, monkeypatch):
    def held(action):
        refusals = []

        def attempt(*arguments, **named):
            refusals.append(1)
            if len(refusals) % 3:
                raise PermissionError(errno.EACCES, "Access is denied")
            return action(*arguments, **named)

        return attempt

    monkeypatch.setattr(writing, "RETRY_WAITS_SECONDS", (0, 0))
    monkeypatch.setattr(os, "replace", held(os.replace))
    assert whygrad(*TRAIN, "-o", "again")[0] == whygrad("corpus", "pairs.tsv", "--write", "clean.tsv")[0] == 0
    assert contents(Path("again"))["model.safetensors"] == contents(Path("translator"))["model.safetensors"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_data_whose_name_is_not_valid_in_the_locale_is_recorded(whygrad):
    stem = os.fsdecode("数据".encode("gbk"))
    assert (
        whygrad("fit", shutil.copy("table.csv", f"{stem}.csv"), "-o", "a")[0]
        == whygrad("doctor", "-m", "a")[0]
        == 0
    )
    assert whygrad("train", shutil.copy("pairs.tsv", f"{stem}.tsv"), *TRAIN[2:], "-o", "b")[0] == 0
    assert Path(package.Translator.load("b").description["training"]["data"]["corpus"][0]).exists()


def test_a_run_outlives_the_reader_of_its_messages():
    command = [sys.executable, "-m", "whygrad", *TRAIN, "-o", "again"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 0
    assert package.Translator.load("again").description["training"]["ended"] == "finished"


def test_kernels_run_with_nowhere_to_keep_them_and_for_a_generic_processor():
    program = """
import numba.core.caching, numpy as np
numba.core.caching.CacheImpl._locator_classes = []  # as when no folder can be written to
from whygrad.backends import open_device
from whygrad.backends.cpu import processor
device, ones = open_device("cpu"), np.ones((1, 2), np.float32)
total = device.ops.layer_norm(ones, ones[0], ones[0])[0].sum()
print(device.mixed_precision_ops, processor.HAS_AVX2, processor.HAS_AMX, total)
"""
    said = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"NUMBA_CPU_NAME": "generic"}, text=True
    )
    assert said.split() == ["None", "False", "False", "2.0"]


@pytest.mark.parametrize(
    "flags", ["--minutes 1e308", "--vocab 99999999999", "--width 99999999999", "--seed " + "9" * 30]
)
def test_an_absurd_setting_gets_a_message(whygrad, flags):
    code, _, said = whygrad("train", "pairs.tsv", "-o", "new", *flags.split())
    assert (code, flags.split()[0] in said) == (2, True)


def test_a_run_of_next_to_no_time_leaves_a_model(whygrad):
    assert whygrad("train", "pairs.tsv", "-o", "new", "--width", 16, "--heads", 2, "--minutes", 0.001)[0] == 0
