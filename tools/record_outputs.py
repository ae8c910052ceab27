"""This script records what each command prints and saves on fixed inputs, to show that a change alters nothing.

    python tools/record_outputs.py before            # on the old code
    python tools/record_outputs.py after [GROUP...]  # on the new code
    diff -r before after

A record holds the exit code, both streams, and each file that the command wrote: as text if it is short, or else by
its hash. Clock times are blanked. Weights differ between processors, so make both records on one machine.
"""

import contextlib
import hashlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from whygrad.cli.main import main

STORE = Path(__file__).resolve().parents[1] / "tests" / "store"
MAX_TEXT_BYTES = 20_000
CLOCK_TIME = re.compile(r'[\d,.]+ ?(?:[a-z]+/s|\w+ a second|seconds?)|\d+:\d\d(?::\d\d)?|seconds": [\d.e-]+')
PROGRESS_LINE = re.compile(r"^.* left\n", re.MULTILINE)  # The clock decides how many there are.
SMALL = "--width 32 --heads 2 --layers 1 --ffn 64"

INPUTS = {
    "lines.txt": "他有3个苹果。\n\n请访问 https://example.com 了解详情。她说：“我们明天走。”\n",
    "page.md": "# 安装\n\n请运行 `pip install x`，然后**重新启动**电脑。\n\n- 见[说明](a.md)\n",
    "page.html": '<p title="你好">我<b>喜欢</b>猫。</p><img alt="一只狗">',
    "film.srt": "1\n00:00:01,000 --> 00:00:02,000\n- 你好吗？\n- <i>我很好。</i>\n",
    "app.po": 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\nLanguage: zh_CN\\n"\n\n'
    '#, c-format\nmsgid "Open %d files"\nmsgstr ""\n\nmsgid "_Save"\nmsgstr ""\n',
    "terms.csv": "zh,en\n苹果,pear\n",
    "messy.csv": "Sales\n\nsize;town;price\n" + "".join(f"{n},5;{'ab'[n % 2]};{3 * n}\n" for n in range(40)),
}

# Within a group, a command may use the folders that earlier ones made.
GROUPS = {
    "tables": [
        "fit xor -o xor",
        "fit xor -o stuck --hidden 2 --init constant:0.5 --json",
        "fit messy.csv -o messy --epochs 20",
        "predict messy.csv -m messy",
        "predict format-1/table.csv -m format-1/mlp --json",
        "explain 1,0 -m xor --target 1 --cell layer.0[0] --html xor.html",
        "explain 1,0 -m xor --target 1",
        "explain 4.5,a -m messy --target 12 --json",
        "why 1,0 -m stuck --target 1",
        "why 4.5,a -m messy --json",
        "doctor -m stuck --fix mended",
        "doctor -m messy --json",
        "fit xor -o xor",
        "fit xor -o bad --lr -1",
        "fit missing.csv -o bad",
    ],
    "training": [
        f"train phrasebook -o zh-en {SMALL} --steps 30 --threads 2",
        f"train format-1/pairs.tsv -o both {SMALL} --steps 6 --both-ways --tokens character --json",
        "train format-1/pairs.tsv -o classic --preset classic --width 16 --heads 2 --layers 1 --steps 3 --min-count 1",
        "train format-1/pairs.tsv -o tuned --init-from format-3/translator --steps 4",
        f"train phrasebook -o mono {SMALL} --steps 12 --mono format-3/plain.txt",
        f"train format-3/story.txt -o gpt --preset gpt {SMALL} --steps 20 --context 32 --threads 2",
        f"train format-3/story.txt -o llama --preset llama {SMALL} --steps 20 --context 32 --float32 --json",
        "train format-3/story.txt -o tuned-llama --init-from llama --steps 3",
        "train format-3/story.txt -o gpt --resume",
        "train phrasebook -o bad --context 8",
        "train phrasebook -o bad --steps 1 --epochs 1",
    ],
    "translating": [
        "translate 我昨天在北京买了25本书。",
        "translate --to zh 'Where is the station? It costs $5.' --json",
        "translate 他很忙。 --n-best 3 -m format-1/subword",
        "translate --input lines.txt --glossary terms.csv --review review.csv",
        "translate --input page.md --output page.en.md",
        "translate --input page.html --output page.en.html --review review.html",
        "translate --input film.srt --output film.en.srt",
        "translate --input app.po --output app.zh.po",
        "evaluate format-1/pairs.tsv -m format-3/translator --beam 2",
        "score format-1/pairs.tsv -m format-1/subword",
        "corpus format-1/pairs.tsv --write clean.tsv",
        "corpus phrasebook --json",
        "export -m format-1/subword -o exported",
        "translate 你好 -m nowhere",
    ],
    "translator-insight": [
        "explain 他很忙。 -m format-1/subword --target He --cell logits[0,5]",
        "explain 他很忙。 -m format-3/translator --target He --json",
        "explain 他很忙。 -m format-1/word --html sentence.html",
        "why 我对花生过敏。",
        "why 他很忙。 -m format-1/subword --target He --data format-1/pairs.tsv --json",
        "doctor -m format-1/subword --data format-1/pairs.tsv",
        "doctor -m bundled",
    ],
    "language": [
        "generate Once -m format-3/llama --max-tokens 30 --seed 1",
        "generate Once -m format-3/gpt --max-tokens 30 --temperature 0 --json",
        "evaluate format-3/story.txt -m format-3/llama",
        "explain Once -m format-3/llama --target ' upon' --cell logits[0,3]",
        "explain Once -m format-3/gpt --json",
        "why Once -m format-3/gpt --data format-3/story.txt",
        "doctor -m format-3/gpt --data format-3/story.txt",
        "generate Once -m format-1/subword",
    ],
    "course": ["course lessons", "check lessons/my_ops.py"],
}


def run_command(line: str) -> str:
    """Run a command in this process, and return its exit code and what it printed."""
    sys.argv = ["whygrad", *shlex.split(line)]
    output = io.BytesIO()
    errors = io.BytesIO()
    stdout = io.TextIOWrapper(output, write_through=True)
    stderr = io.TextIOWrapper(errors, write_through=True)
    code = None
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return f"exit {code}\n--- stdout\n{output.getvalue().decode()}--- stderr\n{errors.getvalue().decode()}"


def read_files() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in sorted(Path().rglob("*")) if path.is_file()}


def describe_file(path: Path, content: bytes) -> str:
    if len(content) < MAX_TEXT_BYTES and path.suffix not in (".safetensors", ".bin", ".spm"):
        return f"--- {path}\n{content.decode(errors='replace')}\n"
    return f"--- {path} {hashlib.sha256(content).hexdigest()}\n"


def record_group(lines: list[str]) -> str:
    """Run a group's commands in the current folder, which gets the inputs first."""
    for stored in STORE.glob("format-*"):
        shutil.copytree(stored, stored.name)
    for name, text in INPUTS.items():
        Path(name).write_text(text, encoding="utf-8")
    records = []
    for line in lines:
        before = read_files()
        records.append(f"\n$ whygrad {line}\n")
        printed = run_command(line).replace(str(Path.cwd()), "WORKSPACE")
        printed = PROGRESS_LINE.sub("", printed)
        records.append(CLOCK_TIME.sub("TIME", printed))
        for path, content in read_files().items():
            if before.get(path) != content:
                records.append(describe_file(path, content))
    return "".join(records)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for group in sys.argv[2:] or GROUPS:
        with tempfile.TemporaryDirectory() as workspace, contextlib.chdir(workspace):
            record = record_group(GROUPS[group]).replace(workspace, "WORKSPACE")
        (folder / f"{group}.txt").write_text(record, encoding="utf-8")
