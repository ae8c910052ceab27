"""A model.json with any one key removed, or given an absurd value, is opened or refused with a message."""

import json
import random
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "store" / "format-1"
REMOVED = object()
ABSURD = [REMOVED, None, "x", -1, 0, 10**12, 1e308, [], {}]
COMMANDS = {
    "mlp": [["predict", STORED / "table.csv", "-m"], ["doctor", "--data", STORED / "table.csv", "-m"]],
    "subword": [
        ["translate", "他很忙。", "--beam", 1, "--output", "out.txt", "-m"],
        ["doctor", "--data", STORED / "pairs.tsv", "-m"],
        ["train", STORED / "pairs.tsv", "--resume", "-o"],
    ],
}


def places(value, at=()):
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    return [place for key, item in items for place in ((*at, key), *places(item, (*at, key)))]


def damages(kind):
    return [
        (at, value)
        for at in places(json.loads((STORED / kind / "model.json").read_bytes()))
        for value in ABSURD
    ]


def damaged(kind, at, value, folder):
    path = shutil.copytree(STORED / kind, folder) / "model.json"
    description = json.loads(path.read_bytes())
    holder = reduce(getitem, at[:-1], description)
    if value is REMOVED:
        del holder[at[-1]]
    else:
        holder[at[-1]] = value
    path.write_text(json.dumps(description))
    return folder


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_damaged_description_gives_no_traceback(whygrad, monkeypatch, tmp_path, kind):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("whygrad.tasks.sequence.doctor.patient.MAX_TRIAL_FLOPS", 0)
    codes = set()
    for n, (at, value) in enumerate(random.Random(0).sample(damages(kind), 40)):
        folder = damaged(kind, at, value, tmp_path / str(n))
        codes |= {whygrad(*command, folder)[0] for command in COMMANDS[kind]}
    assert codes == {0, 2}
