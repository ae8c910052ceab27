"""This module is the first half of `whygrad demo`: a network fails to learn XOR, is diagnosed, and is mended.

The *doctor* (`whygrad doctor`) diagnoses a training run. The *patient* is the trained model with its data, and to
*treat* it is to train again with changed settings. Each step is printed with the command that would do the same.
"""

from pathlib import Path

from whygrad.backends.user_ops import UserOps
from whygrad.cli.output import print_message
from whygrad.data.tables.table import read_table
from whygrad.insight.doctor import examine, treat
from whygrad.insight.render.blocks import command_line
from whygrad.messages import Message, join
from whygrad.notices import current_language
from whygrad.tasks.tables.dataset import prepare_dataset
from whygrad.tasks.tables.doctor.patient import TablePatient
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.training import TableTraining

# These settings fail on purpose, as a learner's first try might: if all the weights start equal, the neurons of a
# layer get equal gradients, and can never come to differ.
FIRST_TRY = TableSettings(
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


def show_xor(folder: Path, shown_folder: Path, user_ops: UserOps, device: str) -> None:
    """Run the XOR demo, and save the failed model and the mended one under `folder`.

    `folder` may be temporary, so the printed commands name `shown_folder` in its place.
    """
    language = current_language()
    failed = shown_folder / "xor"
    mended = shown_folder / "xor-mended"

    _show_command(
        Message("Teach a small network XOR, with every weight 0.5."),
        command_line("fit", "xor", *FIRST_TRY.flags(), "-o", failed),
    )
    dataset = prepare_dataset(read_table("xor"), FIRST_TRY)
    predictor = TableTraining(dataset, FIRST_TRY, user_ops, device).finish()  # This runs every epoch.
    patient = TablePatient(predictor, dataset, device=device)
    patient.save(folder / failed.name)

    _show_command(
        Message("Ask the doctor, and let it mend the run."),
        command_line("doctor", "-m", failed, "--fix", mended),
    )
    # Nothing is saved in xor-2 or xor-3. They only appear in the commands that the doctor suggests.
    diagnosis = examine(patient, language, str(shown_folder / "xor-2"))
    print_message(f"{diagnosis}\n")
    treatment, best_patient = treat(patient, str(shown_folder / "xor-3"))
    best_patient.save(folder / mended.name)
    print_message(treatment.describe(language))


def _show_command(purpose: Message, command: str) -> None:
    print_message(join([purpose, f"$ {command}\n"], "\n"))
