import errno
import json
import multiprocessing
import os
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from short_runs import SETTINGS, At, contents, stop_at, train, train_until_killed, write_corpus

from whygrad import InputError, Translator
from whygrad.backends.devices import Device
from whygrad.files.folder import CHECKPOINT
from whygrad.files.tensors import read_arrays
from whygrad.ops import Ops
from whygrad.settings import flag_for
from whygrad.training.progress import ConsoleReporter
from whygrad.training.trainer import Trainer

FLAGS = [word for name, value in SETTINGS.given().items() for word in (flag_for(name), value)] + [
    "--threads",
    1,
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "pairs.tsv")


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    train(corpus, folder := tmp_path_factory.mktemp("unbroken"))
    return contents(folder)


@pytest.fixture(scope="module")
def seven_steps(corpus, tmp_path_factory):
    train(corpus, folder := tmp_path_factory.mktemp("stopped"), reporter=stop_at(7))
    return folder


@pytest.fixture
def stopped(seven_steps, tmp_path):
    return shutil.copytree(seven_steps, tmp_path / "stopped")


def saved_step(folder):
    return read_arrays(folder / CHECKPOINT)[1]["history"]["steps"] if (folder / CHECKPOINT).exists() else None


@pytest.fixture
def clock(monkeypatch):
    """A clock that stands still, but for what a test adds to `clock[0]`."""
    now = [0.0]
    for name in "perf_counter", "monotonic":
        monkeypatch.setattr(time, name, lambda: now[0])
    return now


def test_seven_steps_and_thirteen_give_the_bytes_of_twenty(corpus, stopped, unbroken):
    assert contents(stopped)["model.safetensors"] != unbroken["model.safetensors"]
    reporter = At()
    assert train(corpus, stopped, resume=True, reporter=reporter).resumed_from == 7
    assert [step.number for step in reporter.steps] == list(range(8, 21))
    assert contents(stopped) == unbroken


def test_twenty_kills_end_with_the_bytes_of_a_run_that_never_stopped(corpus, tmp_path):
    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    processes = multiprocessing.get_context(method)
    processes.set_forkserver_preload(
        ["whygrad.tasks.translation.train", "sacrebleu", "sentencepiece", "opencc"]
    )
    device = Device("cpu", Ops())  # The reference operations need no compiling in each new process.
    draw, folder, reached, torn = random.Random(0), tmp_path / "killed", set(), 0
    for kill in range(20):
        in_a_save = kill % 2 == 0
        moment = draw.randrange(24 if in_a_save else 150)
        run = processes.Process(target=train_until_killed, args=(corpus, folder, device, in_a_save, moment))
        run.start()
        run.join()
        assert run.exitcode in (-9, signal.SIGTERM)
        torn += any(folder.glob("*.partial"))
        reached.add(saved_step(folder))
        if (folder / "model.json").exists():
            Translator.load(folder)
    assert torn >= 5
    assert len(reached) >= 3
    assert train(corpus, folder, resume=True, device=device, steps=200).resumed_from
    train(corpus, tmp_path / "whole", device=device, steps=200)
    assert contents(folder) == contents(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_go_on(whygrad, corpus, unbroken, tmp_path, monkeypatch, number):
    handler, command = signal.getsignal(number), ["train", corpus, "-o", tmp_path, *FLAGS, "--json"]
    monkeypatch.setattr(ConsoleReporter, "on_step", stop_at(3, number).on_step)
    code, output, said = whygrad(*command)
    assert (code, json.loads(output)["steps"], signal.getsignal(number)) == (128 + number, 3, handler)
    assert "--resume" in said
    assert "--resume" in whygrad(*command)[2]
    code, output, _ = whygrad(*command, "--resume")
    assert (code, json.loads(output)["resumed_from"]) == (0, 3)
    assert contents(tmp_path) == unbroken


def test_with_no_checkpoint_resuming_starts_afresh(corpus, tmp_path, unbroken):
    assert train(corpus, tmp_path / "new", resume=True).resumed_from is None
    assert contents(tmp_path / "new") == unbroken
    assert train(corpus, tmp_path / "new", resume=True).rows == 0
    assert contents(tmp_path / "new") == unbroken


def test_resuming_does_not_replace_weights_that_are_not_a_run(corpus, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"someone's")
    with pytest.raises(InputError, match=r"no model\.json"):
        train(corpus, tmp_path, resume=True)
    assert contents(tmp_path) == {"model.safetensors": b"someone's"}


def test_the_kind_of_token_that_a_run_chose_may_be_given_on_resuming(corpus, stopped):
    assert train(corpus, stopped, resume=True, tokens="subword").resumed_from == 7


@pytest.mark.parametrize(
    "change", [{"lr": 0.5}, {"width": 32}, {"seed": 1}, {"steps": 40}, {"batch_tokens": 50}, {"vocab": 300}]
)
def test_a_changed_setting_is_refused_by_name(corpus, stopped, seven_steps, change):
    ((name, value),) = change.items()
    with pytest.raises(InputError, match=f"cannot resume with {flag_for(name)} {value}"):
        train(corpus, stopped, resume=True, **change)
    assert contents(stopped) == contents(seven_steps)


def test_changed_data_is_refused_by_name_and_moved_data_is_not(whygrad, corpus, stopped, tmp_path):
    moved = tmp_path / "moved.tsv"
    moved.write_bytes(Path(corpus).read_bytes().replace(b"\n", b"\r\n"))
    edited = tmp_path / "edited.tsv"
    edited.write_bytes(moved.read_bytes().replace(b".", b"!", 1))
    for arguments, what in [
        ([edited], "training"),
        ([moved, "--from", "en"], "training"),
        ([moved, "--valid", edited], "validation"),
    ]:
        code, _, said = whygrad("train", *arguments, "-o", stopped, "--resume")
        assert code == 2
        assert f"{what} data has changed" in said
        assert f"{corpus} and no --valid" in said
    assert whygrad("train", moved, "-o", stopped, "--resume")[0] == 0


def test_a_damaged_checkpoint_is_refused(corpus, stopped):
    path = stopped / "checkpoint.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    with pytest.raises(InputError, match=r"checkpoint .* is damaged"):
        train(corpus, stopped, resume=True)


class Ticking(At):
    """Each step takes the same time on the test's clock."""

    def __init__(self, clock, seconds, stop=None):
        super().__init__(stop and stop - 1, lambda: signal.raise_signal(signal.SIGINT))
        self.clock, self.seconds = clock, seconds

    def on_step(self, step):
        self.clock[0] += self.seconds
        super().on_step(step)


def test_a_run_by_the_clock_resumes_with_the_time_that_was_left(corpus, tmp_path, clock):
    whole, first, second = Ticking(clock, 3), Ticking(clock, 3, stop=7), Ticking(clock, 3)
    train(corpus, tmp_path / "whole", reporter=whole, steps=None, minutes=1)
    train(corpus, tmp_path / "parts", reporter=first, steps=None, minutes=1)
    clock[0] += 3600
    train(corpus, tmp_path / "parts", reporter=second, resume=True, steps=None, minutes=1)
    assert len(whole.steps) == 21
    assert len(second.steps) == 21 - 7 + 1  # The stop came before the seventh step's time had passed.
    assert second.steps[0].rate == whole.steps[6].rate


def test_a_night_asleep_does_not_use_up_the_time(corpus, tmp_path, clock):
    reporter = Ticking(clock, 20)
    reporter.number, reporter.action = 3, lambda: clock.append(clock.pop() + 8 * 3600)
    assert 28 <= train(corpus, tmp_path, reporter=reporter, steps=None, minutes=10, lr=0.01).steps <= 31


def test_patience_carries_on_over_a_stop(corpus, tmp_path, clock):
    still = {"steps": None, "minutes": 1, "optimizer": "sgd", "lr": 1e-12}
    whole = train(corpus, tmp_path / "whole", reporter=Ticking(clock, 3), **still)
    train(corpus, tmp_path / "parts", reporter=Ticking(clock, 3, stop=7), **still)
    parts = train(corpus, tmp_path / "parts", reporter=Ticking(clock, 3), resume=True, **still)
    assert whole.ended == parts.ended == "no gain"
    assert [
        len(Translator.load(tmp_path / name).description["validations"]) for name in ("whole", "parts")
    ] == [5, 5]


@pytest.mark.parametrize(("seconds", "steps", "most_lost"), [(0, 20, 2), (100, 60, 3)])
def test_checkpoints_come_each_tenth_and_within_five_minutes(
    corpus, tmp_path, clock, seconds, steps, most_lost
):
    class Looking(Ticking):
        def on_step(self, step):
            super().on_step(step)
            assert step.number == steps or step.number - (saved_step(tmp_path) or 0) <= most_lost

    assert train(corpus, tmp_path, reporter=Looking(clock, seconds), steps=steps).steps == steps


def test_a_diverging_run_keeps_its_last_good_checkpoint_and_model(corpus, tmp_path, monkeypatch):
    def poison(self, *given, step=Trainer.step):
        if self.steps == 6:
            self.model.parameters.flat[:] = np.nan
        return step(self, *given)

    monkeypatch.setattr(Trainer, "step", poison)
    outcome = train(corpus, tmp_path)
    assert (outcome.ended, outcome.steps, outcome.loss, saved_step(tmp_path)) == ("diverged", 7, None, 6)
    assert np.isfinite(read_arrays(tmp_path / CHECKPOINT)[0]["weights"]).all()
    assert np.isfinite(Translator.load(tmp_path).score([("你好。", "Hello.")])).all()


@pytest.mark.parametrize("steps", [1, 100])
def test_divergence_names_the_likely_cause(whygrad, corpus, tmp_path, steps):
    code, output, said = whygrad(
        "train", corpus, "-o", tmp_path, *FLAGS, "--lr", 1e30, "--steps", steps, "--json"
    )
    assert (code, json.loads(output)["loss"]) == (0, None)
    assert "learning rate is too high" in said
    assert np.isfinite(Translator.load(tmp_path).score([("你好。", "Hello.")])).all()


@pytest.fixture
def fill_disk(monkeypatch):
    """fill_disk(n) leaves room for n more files."""

    def fill(room):
        fits = iter(range(room))

        def fsync(_):
            if next(fits, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


@pytest.mark.parametrize("room", [0, 3, 4])
def test_a_full_disk_leaves_the_last_checkpoint(corpus, stopped, seven_steps, unbroken, fill_disk, room):
    fill_disk(room)
    with pytest.raises(InputError, match=r"No space left.*step 7 with --resume"):
        train(corpus, stopped, resume=True)
    assert contents(stopped).keys() == contents(seven_steps).keys()
    fill_disk(1000)
    assert train(corpus, stopped, resume=True).resumed_from == 7
    assert contents(stopped) == unbroken


def test_overwriting_keeps_the_old_model_until_the_new_one_is_on_disk(
    corpus, stopped, seven_steps, fill_disk
):
    fill_disk(3)
    with pytest.raises(InputError, match="No space left"):
        train(corpus, stopped, overwrite=True, tokens="character")
    assert contents(stopped) == contents(seven_steps)
    fill_disk(1000)
    train(corpus, stopped, overwrite=True, tokens="character")
    assert not any(stopped.glob("*.spm"))


def test_two_runs_cannot_write_one_folder(corpus, tmp_path, unbroken):
    def second_run():
        with pytest.raises(InputError, match="Another run is writing"):
            train(corpus, tmp_path, resume=True)

    train(corpus, tmp_path, reporter=At(5, second_run))
    assert contents(tmp_path) == unbroken


@pytest.mark.parametrize("lr", [1e30, 1e4])
def test_a_run_that_fails_does_not_replace_a_model(whygrad, corpus, tmp_path, unbroken, lr):
    train(corpus, tmp_path)
    code, _, said = whygrad("train", corpus, "-o", tmp_path, *FLAGS, "--lr", lr, "--overwrite")
    assert (code, "stays as it was" in said) == (1, True)
    assert {name: (tmp_path / name).read_bytes() for name in unbroken} == unbroken
    assert Translator.load(tmp_path / "unproven").description["training"]["settings"]["lr"] == lr
    train(corpus, tmp_path, overwrite=True)
    assert contents(tmp_path) == unbroken


def test_a_run_that_is_stopped_before_it_has_proved_itself_resumes_beside_the_old_model(corpus, tmp_path):
    train(corpus, tmp_path / "wanted", steps=100)
    train(corpus, folder := tmp_path / "model", tokens="word")
    train(corpus, folder, steps=100, overwrite=True, reporter=stop_at(5))
    assert Translator.load(folder).target_tokenizer.kind == "word"
    assert train(corpus, folder, steps=100, resume=True).resumed_from == 5
    assert contents(folder) == contents(tmp_path / "wanted")
