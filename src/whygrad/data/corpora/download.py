"""This module downloads the corpora that a user can ask for by name, Tatoeba and Multi30k, into a cache.

The environment variable WHYGRAD_CACHE moves the cache, and WHYGRAD_MIRROR names another server to fetch from. The
library Pooch does the fetching.
"""

import os
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from whygrad.errors import InputError
from whygrad.files.archives import unpack
from whygrad.messages import LIST_COMMA, Message, Option, join
from whygrad.notices import localized
from whygrad.text.languages import language_code

TATOEBA_URL = "https://object.pouta.csc.fi/OPUS-Tatoeba/v2023-04-12/moses"
# This maps the codes of the Unicode CLDR, which `language_code` returns, to Tatoeba's. The CLDR often has one code
# for a family of languages (zh, Chinese) where Tatoeba uses the code of one member (cmn, Mandarin).
TATOEBA_CODES = {
    "zh": "cmn",
    "fa": "pes",
    "sw": "swh",
    "ms": "zsm",
    "ne": "npi",
    "no": "nb",
    "fil": "tl",
    "chm": "mhr",
    "lah": "pnb",
    "kv": "kpv",
    "bik": "bcl",
    "kok": "gom",
    "iu": "ike",
    "kr": "knc",
}
# `language_code` would turn each of these codes into another, such as kmr into ku. Tatoeba uses them as they are.
TATOEBA_OWN_CODES = {"kmr", "diq", "kzj", "hdn", "fuc"}
MAX_CODE_LETTERS = 4

MULTI30K_URL = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
MULTI30K_SPLITS = {"multi30k": "train", "multi30k-val": "val", "multi30k-test": "test_2016_flickr"}
MULTI30K_LANGUAGES = ["cs", "de", "en", "fr"]

TATOEBA_CREDIT = Message("Sentences by the contributors to tatoeba.org (CC BY 2.0 FR), as packaged by OPUS.")
MULTI30K_CREDIT = Message(
    "Multi30k: Elliott, Frank, Sima'an and Specia (2016), for non-commercial research and education."
)
# The corpora that can be downloaded, by name, with the credit that is shown whenever one is read.
CREDITS = {"tatoeba": TATOEBA_CREDIT, **dict.fromkeys(MULTI30K_SPLITS, MULTI30K_CREDIT)}

CHUNK_BYTES = 2**16
TIMEOUT_SECONDS = 20


def choose_languages(name: str, source: str | None, target: str | None) -> tuple[str, str]:
    """Return a named corpus's own codes for the languages asked for.

    By default, Tatoeba is zh → en and Multi30k is de → en. If only one language is given, the other is English,
    or that default source if the given one is English.
    """
    default_source = "zh" if name == "tatoeba" else "de"
    source = _normalize_code(source) if source else source
    target = _normalize_code(target) if target else target
    if not source:
        source = default_source if target in (None, "en") else "en"
    if not target:
        target = default_source if source == "en" else "en"
    if name == "tatoeba":
        source = TATOEBA_CODES.get(source, source)
        target = TATOEBA_CODES.get(target, target)

    if source == target or not (_is_code(source) and _is_code(target)):
        raise InputError(
            Message(
                "{name} needs two different languages, such as {source} {--to en}.",
                name=name,
                source=Option("--from", default_source),
            )
        )
    if name in MULTI30K_SPLITS and not {source, target} <= set(MULTI30K_LANGUAGES):
        raise InputError(
            Message(
                "multi30k has no {source}→{target}; its languages are {languages}.",
                source=source,
                target=target,
                languages=join(MULTI30K_LANGUAGES, LIST_COMMA),
            )
        )
    return source, target


def download(name: str, source: str, target: str) -> list[Path]:
    """Return the paths of a named corpus's files in the cache, and fetch any that is not there yet."""
    if name == "tatoeba":
        # One file, such as cmn-en, serves both directions.
        language_pair = "-".join(sorted((source, target)))
        return [_fetch("tatoeba", TATOEBA_URL, f"{language_pair}.txt.zip")]
    return [
        _fetch("multi30k", MULTI30K_URL, f"{MULTI30K_SPLITS[name]}.{code}.gz") for code in (source, target)
    ]


def _normalize_code(tag: str) -> str:
    if tag.lower() in TATOEBA_OWN_CODES:
        return tag.lower()
    return language_code(tag) or tag.lower()


def _is_code(code: str) -> bool:
    """Tell whether a text could be a language's code, and so is safe to put in a URL and a file's name."""
    return code.isascii() and code.isalpha() and len(code) <= MAX_CODE_LETTERS


def _fetch(folder: str, base_url: str, filename: str) -> Path:
    """Download an archive into the cache unless it is there, check that it unpacks, and return its path."""
    cache = os.environ.get("WHYGRAD_CACHE") or pooch.os_cache("whygrad")
    path = Path(cache, folder, filename).absolute()
    if mirror := os.environ.get("WHYGRAD_MIRROR"):
        base_url = f"{mirror.rstrip('/')}/{folder}"
    url = f"{base_url}/{filename}"
    if path.exists():
        _check_cached(path, url)
        return path
    try:
        _download_with_progress(url, path)
        unpack(path)  # This raises an error if the archive is damaged.
    except (OSError, ValueError) as error:
        if path.exists():
            path.unlink()
        raise InputError(
            Message(
                "Could not download {filename}: {cause}.\nFetch {url}\nand save it as {path}\n"
                "or set WHYGRAD_MIRROR to a server that has it.",
                filename=filename,
                cause=_describe_failure(error),
                url=url,
                path=path,
            )
        ) from None
    return path


def _check_cached(path: Path, url: str) -> None:
    """Refuse a cached archive that is damaged, and say where to get it again."""
    try:
        unpack(path)
    except (OSError, ValueError) as error:
        raise InputError(
            Message(
                "{problem} Delete it, or replace it with {url}.",
                problem=error.message if isinstance(error, InputError) else str(error),
                url=url,
            )
        ) from None


def _download_with_progress(url: str, path: Path) -> None:
    pooch.get_logger().setLevel("WARNING")
    with Progress(
        *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)
    ) as progress:
        bar = _PoochProgressBar(progress, path.name)
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
        pooch.retrieve(url, known_hash=None, fname=path.name, path=path.parent, downloader=downloader)


def _describe_failure(error: Exception) -> str:
    """Say in a clause why a download failed. The system's own errors keep their words."""
    if isinstance(error, InputError):
        return Message("what arrived is not a whole archive")
    response = getattr(error, "response", None)
    if response is not None:
        return Message(
            "the server answered {status} {reason}", status=response.status_code, reason=response.reason
        )
    if system_error := getattr(error, "strerror", None):
        return system_error
    return Message("the server cannot be reached, or the connection broke")


class _PoochProgressBar:
    """A Rich progress bar with the interface of tqdm's, which is what Pooch calls."""

    def __init__(self, progress: Progress, filename: str) -> None:
        label = Message("Downloading {filename}", filename=filename)
        self.progress = progress
        self.task = progress.add_task(localized(label))
        self.total = 0  # Pooch sets this to the file's size in bytes.

    def update(self, size: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.stop()
