"""`whygrad.train`: from Python, for whichever task the data and the settings mean."""

import os
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.errors import in_python, with_arguments
from whygrad.tasks.kinds import trains_language_model
from whygrad.training.progress import PythonDisplay, Watcher
from whygrad.training.run import Outcome, trouble_with


@in_python
def train(
    corpus: Any,
    folder: str | os.PathLike[str] | None = None,
    *,
    valid: Any = None,
    also: Any = (),
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    ops: OpsSource = None,
    device: str = "cpu",
    threads: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Train a model, and return it. With no `folder`, nothing is kept on disk.

    A corpus or a list of pairs gives a `Translator`: `train(pairs, "zh-en", minutes=5)`. With the preset "gpt" or
    "llama", or `init_from` such a model, a text or its files give a `LanguageModel`. The settings are the flags of
    `whygrad train`. An `activation` or a `norm` may be a function.
    """
    user_ops, settings = UserOps.of(ops).naming(settings, "activation", "norm")
    reading = {"source": source, "target": target, "columns": columns, "sheet": sheet}
    start: Callable[..., Outcome]
    load: Callable[..., Any]
    if trains_language_model(settings | reading | {"also": also}, folder, resume):
        from whygrad.tasks.language import settings as language
        from whygrad.tasks.language.model import LanguageModel
        from whygrad.tasks.language.texts import Sources
        from whygrad.tasks.language.train import train_language_model

        text = Sources.of(corpus, valid, encoding)
        start = partial(train_language_model, text, settings=language.Settings(**settings))
        load = LanguageModel.load
    else:
        from whygrad.tasks.translation.dataset import sources_of
        from whygrad.tasks.translation.settings import Settings
        from whygrad.tasks.translation.train import train_translator
        from whygrad.tasks.translation.translator import Translator

        pairs = sources_of(corpus, valid, also, encoding=encoding, **reading)
        start, load = partial(train_translator, pairs, settings=Settings(**settings)), Translator.load
    with ExitStack() as stack:
        place = Path(folder or stack.enter_context(TemporaryDirectory())).expanduser()
        watcher = stack.enter_context(PythonDisplay() if progress else Watcher())
        outcome = start(
            place,
            device=device,
            threads=threads,
            ops=user_ops,
            resume=resume,
            overwrite=overwrite,
            watcher=watcher,
        )
        outcome.pass_signal_on()
        if trouble := trouble_with(outcome, place):
            warnings.warn(with_arguments(trouble), stacklevel=3)
        return load(outcome.folder, device=device, threads=threads, ops=user_ops)
