"""One network in the Playground: trained a frame at a time, within the limits of a shared server."""

from collections.abc import Iterable
from itertools import pairwise
from threading import Lock
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from whygrad.backends.user_ops import UserOps
from whygrad.data.tables.table import Table
from whygrad.errors import InputError, Note
from whygrad.tasks.tables.dataset import Dataset, prepare
from whygrad.tasks.tables.defaults import complete
from whygrad.tasks.tables.doctor.patient import LOOP_STEP, TablePatient
from whygrad.tasks.tables.fitting import Fitting
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import Settings
from whygrad.tasks.tables.trainers import Shortcut
from whygrad.web.decision_plot import Scene

MOST_LAYERS, MOST_WIDTH, MOST_PARAMETERS = 8, 512, 100_000
MOST_EPOCHS, MOST_STEPS = 1_000_000, 10_000_000
FRAME_WORK = 10_000_000  # rows × parameters in a frame, unless one epoch is more
FRAMES = 100  # in a run, about
FOLDER = "my-model"  # in the commands that are shown
GONE = Note("The server no longer has this run. Press Reset.", "服务器上已经没有这次训练了，请点“重置”。")


class Chosen(BaseModel):
    """A run's settings, as they were typed."""

    settings: Annotated[dict[str, Annotated[str, Field(max_length=200)]], Field(max_length=30)] = {}


class Named(BaseModel):
    run: str


class Frame(Named):
    pace: Literal["still", "step", "frame", "end"] = "still"


class Run:
    """Hold `lock` while using it. One with no `fitting` is a saved model, whose training is over."""

    def __init__(
        self, dataset: Dataset, predictor: Predictor, device: str, fitting: Fitting | None = None
    ) -> None:
        self.dataset, self.predictor, self.device = dataset, predictor, device
        self.fitting, self.lock = fitting, Lock()
        self._scene: tuple[Any, Scene] | None = None

    @classmethod
    def start(cls, table: Table, settings: Settings, user_ops: UserOps, device: str) -> "Run":
        dataset = prepare(table, settings)
        _check_size(dataset, complete(settings, dataset))
        fitting = Fitting(dataset, settings, user_ops, device)
        return cls(dataset, fitting.snapshot(), device, fitting)

    @property
    def size(self) -> int:
        """About how many bytes it takes: its rows twice over, and its parameters with the optimiser's buffers."""
        numbers = self.dataset.rows * sum(self.predictor.mlp.widths[n] for n in (0, -1))
        return 200_000 + 8 * (2 * numbers + 6 * self.predictor.mlp.parameters.size)

    @property
    def done(self) -> bool:
        return not self.fitting or self.fitting.done

    def advance(self, pace: str) -> None:
        """One epoch, a frame's worth, or as many as fit in a moment. Frames start short: that is when most moves."""
        if fitting := self.fitting:
            mlp = self.predictor.mlp
            work = self.dataset.training.size * (mlp.parameters.size + 100)
            if self.device != "cpu" or not Shortcut.suits(mlp, fitting.used.batch, self.predictor.user_ops):
                work += LOOP_STEP * fitting.steps_per_epoch
            affordable = FRAME_WORK // work
            frame = min(affordable, fitting.epoch // 8, fitting.used.epochs // FRAMES)
            fitting.advance(max(1, {"step": 1, "frame": frame, "end": 10 * affordable}[pace]))
            fitting.snapshot()

    def progress(self) -> dict[str, Any]:
        return {"done": self.done, "result": self.predictor.result, "curve": self.predictor.curve}

    def patient(self) -> TablePatient:
        if not self.done:
            raise InputError("The doctor waits until the run has ended.", "训练结束之后才能诊断。")
        return TablePatient(self.predictor, self.dataset, device=self.device)

    def scene(self, across: int | None, up: int | None) -> Scene:
        if not self._scene or self._scene[0] != (across, up):
            self._scene = (across, up), Scene(self.dataset, across, up)
        return self._scene[1]


def _check_size(dataset: Dataset, used: Any) -> None:
    widths = [dataset.training.inputs.shape[1], *used.hidden, dataset.training.targets.shape[1]]
    parameters = sum((inputs + 1) * neurons for inputs, neurons in pairwise(widths))
    steps = used.epochs * -(-dataset.training.size // used.batch)
    check_limits(
        [
            ("The number of hidden layers", "隐藏层的层数", len(used.hidden), MOST_LAYERS),
            ("The number of neurons in a layer", "一层的神经元数", max(widths[1:]), MOST_WIDTH),
            ("The number of parameters", "参数量", parameters, MOST_PARAMETERS),
            ("--epochs", "--epochs", used.epochs, MOST_EPOCHS),
            ("The number of steps", "步数", steps, MOST_STEPS),
        ]
    )


def check_limits(counts: Iterable[tuple[str, str, int, int]]) -> None:
    """Each is a name in both languages, a count, and the most that it may be."""
    for en, zh, count, most in counts:
        if count > most:
            raise InputError(
                f"{en} may be at most {most:,} in the workbench, and this is {count:,}. The command takes more.",
                f"{zh}在工作台里最多是 {most:,}，而这里是 {count:,}。更大的请用命令行。",
            )
