"""The demo's first act: XOR fails, is diagnosed, and is mended."""

from pathlib import Path

from whygrad.backends.user_ops import UserOps
from whygrad.core.language import Language, Text
from whygrad.data.tables.table import read_table
from whygrad.errors import plain
from whygrad.insight.doctor import examine, treat
from whygrad.insight.findings import command_line
from whygrad.tasks.tables.dataset import prepare
from whygrad.tasks.tables.doctor.patient import TablePatient
from whygrad.tasks.tables.fitting import Fitting
from whygrad.tasks.tables.settings import Settings

# What a learner tries first.
FIRST_TRY = Settings(
    hidden=(2, 3, 2),
    activation="relu",
    output_activation="relu",
    init="constant:0.5",
    optimizer="sgd",
    lr=0.01,
    batch=1,
    epochs=30_000,
    shuffle=False,
)


def show_xor(folder: Path, shown: Path, language: Language, user_ops: UserOps, device: str) -> None:
    """Leaves the two models in `folder`, as "xor" and "xor-mended". The commands call it `shown`."""
    failed, mended = shown / "xor", shown / "xor-mended"

    def show(heading: Text, *words: object) -> None:
        print(plain(f"{heading.to(language)}\n$ {command_line(*words)}\n"), flush=True)

    teach = Text(
        "Teach a small network XOR, with every weight 0.5.",
        "教一个小网络学异或（XOR），所有权重都从 0.5 开始。",
    )
    show(teach, "fit", "xor", *FIRST_TRY.flags(), "-o", failed)
    dataset = prepare(read_table("xor"), FIRST_TRY)
    patient = TablePatient(Fitting(dataset, FIRST_TRY, user_ops, device).finish(), dataset, device=device)
    patient.save(folder / failed.name)
    show(
        Text("Ask the doctor, and let it mend the run.", "请 doctor 诊断，并让它修复。"),
        "doctor",
        "-m",
        failed,
        "--fix",
        mended,
    )
    print(plain(f"{examine(patient, language, str(shown / 'xor-2'))}\n"), flush=True)
    treatment, best = treat(patient, str(shown / "xor-3"))
    best.save(folder / mended.name)
    print(plain(treatment.describe(language)), flush=True)
