"""This module has the requests and limits that are shared by the two browser pages that train a model.

They are the Playground (a small network on a table) and "Watch it learn" (a small Transformer). A page starts a
training *run*, and then asks for one *frame* after another: some more training, and a picture of the result. Nothing is
trained between two requests.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from whygrad.errors import InputError
from whygrad.messages import Message, Option

# The pace says how much to train for a frame: "still" is not at all, "step" is one step or epoch, "frame" is as much as
# suits an animation, and "end" is a larger chunk, which the page repeats until the run is done.
Pace = Literal["still", "step", "frame", "end"]
SettingText = Annotated[str, Field(max_length=200)]

SAMPLE_FOLDER = "my-model"  # the output folder in the shell commands that a page shows
RUN_IS_GONE = Message("The server no longer has this run. Press Reset.")


class StartRequest(BaseModel):
    """A request to start a run, with its settings as they were typed."""

    settings: Annotated[dict[str, SettingText], Field(max_length=30)] = {}


class RunRequest(BaseModel):
    """A request about a run, by the key that the server returned when it started."""

    run: str


class FrameRequest(RunRequest):
    """A request for a run's next frame."""

    pace: Pace = "still"


def check_limit(quantity: Message | Option, value: int, limit: int) -> None:
    """Refuse a run that is too large for a shared server. `quantity` is the name of what is limited."""
    if value > limit:
        raise InputError(
            Message(
                "{quantity} may be at most {limit:,} in the workbench, and this is {value:,}. The command takes more.",
                quantity=quantity,
                limit=limit,
                value=value,
            )
        )
