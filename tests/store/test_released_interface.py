"""All that docs/architecture.md calls public, as it was released. No `interface-N.json` is ever made anew.

N is the format of the model folders of that release.

A later release may add commands, flags, keys, names and optional arguments, and may take none away.
"""

import inspect
import json
import pkgutil
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

import whygrad as package
from whygrad.cli.main import COMMANDS
from whygrad.cli.parser import build_command_line
from whygrad.web.app import create_app

HERE = Path(__file__).parent
RELEASES = {path.stem: json.loads(path.read_bytes()) for path in sorted(HERE.glob("interface-*.json"))}
# The releases' parser gave None for these, and the command then applied these defaults.
APPLIED_AFTER_PARSING = {("generate", "--max-tokens"): 200, ("generate", "--temperature"): 0.8}


def each_pinned(section):
    """Run a test on each entry of this section, of each release."""
    entries = {
        f"{release} {name}": (name, then)
        for release, pinned in RELEASES.items()
        for name, then in pinned[section].items()
    }
    return pytest.mark.parametrize(("name", "then"), entries.values(), ids=entries)


def flags_of(command):
    """Each spelling of a flag, and each argument by its place."""
    found, places = {}, iter(range(9))
    for p in command.params:
        facts = {
            "required": p.required,
            "takes a value": not getattr(p, "is_flag", False),
            "repeats": p.multiple or p.nargs == -1,
            "default": p.default,
        }
        names = [*p.opts, *p.secondary_opts] if p.param_type_name == "option" else [str(next(places))]
        found |= dict.fromkeys(names, facts)
    return found


def arguments_of(function):
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def keys_of(value, path=""):
    """Every path to a key, such as findings.cause."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    items = value.items() if isinstance(value, dict) else ()
    return {key for name, item in items for key in (path + name, *keys_of(item, f"{path}{name}."))}


def named(path):
    return pkgutil.resolve_name(f"whygrad.{path}")


@pytest.fixture(scope="module")
def results():
    return make_results()


def make_results():
    neuron, stored = package.Neuron([0.5, 0.5], 0.5), HERE / "format-1"
    row, sentence = package.explain(neuron, [1, 1], 1), package.explain(stored / "subword", "他很忙。", "He")
    translator = package.Translator.load(stored / "subword")
    diagnosis = package.diagnose(package.fit("xor", hidden=(), epochs=50))
    writer = package.LanguageModel.load(HERE / "format-3" / "llama")
    return {
        "Neuron": neuron,
        "Layer": package.Layer([neuron]),
        "Network": package.Network([]),
        "fit": package.fit("xor"),
        "Translator": translator,
        "n_best": translator.n_best(["他"], 1)[0][0],
        "explain a row": row,
        "explain a sentence": sentence,
        "stage": sentence.stage("logits"),
        "work": row.work("layer.0[0]"),
        "learning_curve": package.learning_curve(stored / "mlp"),
        "diagnose": diagnosis,
        "finding": diagnosis.findings[0],
        "assess": translator.assess(["他"])[0],
        "why": package.why(translator, "他很忙。"),
        "LanguageModel": writer,
        "evaluate a text": writer.evaluate("the cat"),
        "explain a prompt": package.explain(writer, "the"),
        "check_gradient": package.check_gradient(lambda x: (2 * x, lambda dy: 2 * dy), np.ones(2)),
    }


@each_pinned("commands")
def test_a_command_keeps_its_flags(name, then):
    now = flags_of(build_command_line(COMMANDS, [name]).commands[name])
    for flag, facts in then.items():
        assert now[flag]["required"] <= facts["required"], flag
        assert now[flag]["repeats"] >= facts["repeats"], flag
        assert now[flag]["takes a value"] == facts["takes a value"], flag
        default = APPLIED_AFTER_PARSING.get((name, flag), facts["default"])
        assert facts["required"] or now[flag]["default"] == default, flag
    assert not [flag for flag in now.keys() - then.keys() if now[flag]["required"]]


@each_pinned("json")
def test_a_command_keeps_its_json_keys(whygrad, tmp_path, name, then):
    places = {"STORED": HERE / "format-1", "THIRD": HERE / "format-3", "NEW": tmp_path}
    package.fit("xor", hidden=2, init="constant:0.5").save(tmp_path / "stuck")
    code, result, message = whygrad(*(word.format(**places) for word in name.split()), "--json")
    assert code == 0, message
    assert not set(then) - keys_of(json.loads(result))


@each_pinned("calls")
def test_a_function_keeps_its_arguments(name, then):
    now = arguments_of(named(name))
    in_order = [argument for argument in then if argument[1] == "POSITIONAL_OR_KEYWORD"]
    assert [argument[:2] for argument in now[: len(in_order)]] == [argument[:2] for argument in in_order]
    defaults = {name: default for name, _, default in now}
    assert all(default in ("required", defaults[name]) for name, _, default in then)
    assert {name for name, default in defaults.items() if default == "required"} <= {a[0] for a in then}


@each_pinned("attributes")
def test_a_result_keeps_its_attributes(results, name, then):
    assert [one for one in then if not hasattr(results[name], one)] == []


def test_fit_keeps_its_settings():
    assert package.fit("xor", **RELEASES["interface-1"]["fit settings"]).result["epochs"] == 3
    assert issubclass(package.InputError, ValueError)


@pytest.mark.parametrize("route", RELEASES["interface-1"]["routes"], ids=lambda route: route["call"])
def test_a_route_keeps_its_keys(route):
    client = TestClient(create_app(HERE / "format-1" / "subword"), base_url="http://127.0.0.1")
    answer = client.request(*route["call"].split(), json=route["body"])
    assert answer.status_code == route["status"]
    assert not set(route["keys"]) - keys_of(answer.json())
