"""The named corpora, downloaded once into the user's cache."""

import os
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from whygrad.errors import InputError
from whygrad.files.archives import unpack
from whygrad.text.languages import language_code

TATOEBA = "https://object.pouta.csc.fi/OPUS-Tatoeba/v2023-04-12/moses"
MULTI30K = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
MULTI30K_PARTS = {"multi30k": "train", "multi30k-val": "val", "multi30k-test": "test_2016_flickr"}
MULTI30K_LANGUAGES = ["cs", "de", "en", "fr"]
# Where the CLDR has one code for a family of languages, OPUS has a member's, or several.
TATOEBA_CODES = {
    "zh": "cmn", "fa": "pes", "sw": "swh", "ms": "zsm", "ne": "npi", "no": "nb", "fil": "tl",
    "chm": "mhr", "lah": "pnb", "kv": "kpv", "bik": "bcl", "kok": "gom", "iu": "ike", "kr": "knc",
}  # fmt: skip
TATOEBA_APART = {"kmr", "diq", "kzj", "hdn", "fuc"}
CREDITS = {
    "tatoeba": "Sentences by the contributors to tatoeba.org (CC BY 2.0 FR), as packaged by OPUS.",
    **dict.fromkeys(
        MULTI30K_PARTS,
        "Multi30k: Elliott, Frank, Sima'an and Specia (2016), for non-commercial research and education.",
    ),
}


def languages(name: str, source: str | None, target: str | None) -> tuple[str, str]:
    """The corpus's codes for the languages asked for. One left out is English, or else the usual other one."""
    usual = "zh" if name == "tatoeba" else "de"
    source, target = (tag and _code(tag) for tag in (source, target))
    source = source or (usual if target in (None, "en") else "en")
    target = target or (usual if source == "en" else "en")
    if name == "tatoeba":
        source, target = TATOEBA_CODES.get(source, source), TATOEBA_CODES.get(target, target)
    codes = (source, target)
    if source == target or not all(code.isascii() and code.isalpha() and len(code) <= 4 for code in codes):
        raise InputError(f"{name} needs two different languages, such as --from {usual} --to en.")
    if name != "tatoeba" and not set(codes) <= set(MULTI30K_LANGUAGES):
        raise InputError(
            f"multi30k has no {source}→{target}; its languages are {', '.join(MULTI30K_LANGUAGES)}."
        )
    return codes


def _code(tag: str) -> str:
    """The CLDR joins some languages that Tatoeba keeps apart, such as kmr and ku."""
    return tag.lower() if tag.lower() in TATOEBA_APART else language_code(tag) or tag.lower()


def download(name: str, source: str, target: str) -> list[Path]:
    if name == "tatoeba":
        pair = "-".join(sorted((source, target)))
        return [_fetch("tatoeba", TATOEBA, f"{pair}.txt.zip")]
    return [_fetch("multi30k", MULTI30K, f"{MULTI30K_PARTS[name]}.{code}.gz") for code in (source, target)]


def _fetch(folder: str, home: str, filename: str) -> Path:
    path = Path(os.environ.get("WHYGRAD_CACHE") or pooch.os_cache("whygrad"), folder, filename).absolute()
    mirror = os.environ.get("WHYGRAD_MIRROR")
    url = f"{mirror.rstrip('/')}/{folder}/{filename}" if mirror else f"{home}/{filename}"
    cached = path.exists()
    try:
        if not cached:
            _retrieve(url, path)
        unpack(path)  # an archive has its own checksums
    except (OSError, ValueError) as error:
        if cached:
            raise InputError(f"{error} Delete it, or replace it with {url}.") from None
        if path.exists():
            path.unlink()
        raise InputError(
            f"Could not download {filename}: {_cause(error)}.\nFetch {url}\nand save it as {path}\n"
            "or set WHYGRAD_MIRROR to a server that has it."
        ) from None
    return path


def _retrieve(url: str, path: Path) -> None:
    pooch.get_logger().setLevel("WARNING")
    with Progress(
        *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)
    ) as progress:
        downloader = pooch.HTTPDownloader(progressbar=_Bar(progress, path.name), chunk_size=2**16, timeout=20)
        pooch.retrieve(url, None, path.name, path.parent, downloader=downloader)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return "what arrived is not a whole archive"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code} {response.reason}"
    return getattr(error, "strerror", None) or "the server cannot be reached, or the connection broke"


class _Bar:
    """A Rich progress bar with the methods of tqdm's, which Pooch calls."""

    def __init__(self, progress: Progress, filename: str) -> None:
        self.progress, self.task, self.total = progress, progress.add_task(f"Downloading {filename}"), 0

    def update(self, size: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.stop()
