"""This module fetches single files from the Hugging Face hub, or from the mirror that HF_ENDPOINT names.

Each is downloaded once, into the hub's usual cache. The client library is slow to import, so each function imports it
only when called.
"""

import re
from pathlib import Path

from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.notices import say

CONFIG = "config.json"  # Every model has this file, so if it is missing, there is no such model.
# The hub answers 401 for a model that it lacks, and some mirrors answer 403 for anything that they lack.
NO_MODEL_STATUSES = (401, 403, 404)
NO_FILE_STATUSES = (403, 404)
# This finds the licence in the YAML header of a model's card, its README.md. It matches `license: apache-2.0`,
# `license: "mit"`, and `license:` with `- cc-by-4.0` on the next line.
LICENCE_LINE = re.compile(r"^license:[\s-]*[\"']?(?P<name>[\w.+-]{1,60})", re.MULTILINE)


class NoSuchModelError(InputError):
    """The hub has no model of that name, or the user has asked to stay offline and the cache has none."""


class DownloadError(InputError):
    """The download failed for a reason other than a missing file, such as a broken connection."""


def find_cached(name: str, file: str) -> Path | None:
    """Return the file's path if it has been downloaded before. This never uses the network."""
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file)
    except errors.HFValidationError:
        return None
    return Path(cached) if isinstance(cached, str) else None


def fetch(name: str, file: str) -> Path | None:
    """Download a file unless it is cached, and return its path, or None if the model has no such file."""
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    if cached := find_cached(name, file):
        return cached
    if constants.HF_HUB_OFFLINE:
        if file == CONFIG:
            raise _not_cached(name)
        return None
    try:
        # The file is not cached, so the cache returns either None, or a marker that the hub has lacked it before.
        is_known_to_be_missing = try_to_load_from_cache(name, file) is not None
        # A missing config is asked for again, so that the hub's answer becomes a `NoSuchModelError` below.
        if is_known_to_be_missing and file != CONFIG:
            return None
        return Path(hf_hub_download(name, file))
    except Exception as error:  # The error's class depends on which HTTP library the client uses.
        status = _status_of(error)
        if isinstance(error, errors.GatedRepoError):
            raise _gated(name) from error
        if file == CONFIG and (status in NO_MODEL_STATUSES or isinstance(error, errors.HFValidationError)):
            raise _no_such_model(name) from error
        if status in NO_FILE_STATUSES:
            return None
        raise _download_failed(name, file, status) from error


def fetch_announced(name: str, file: str) -> Path | None:
    """Do as `fetch` does, but first say how large the download is, and under what licence."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    if find_cached(name, file) or constants.HF_HUB_OFFLINE:
        return fetch(name, file)
    try:
        size = get_hf_file_metadata(hf_hub_url(name, file)).size or 0
    except Exception:  # `fetch` will meet the same failure, and report it properly.
        return fetch(name, file)
    say(
        Message(
            "Downloading {file} ({megabytes:,.0f} MB) from {page}, once, into {cache}. Licence: {licence}.",
            file=file,
            megabytes=size / 1e6,
            page=f"{constants.ENDPOINT}/{name}",
            cache=constants.HF_HUB_CACHE,
            licence=_read_licence(name),
        )
    )
    return fetch(name, file)


def _read_licence(name: str) -> str:
    """Return the name of the licence that the model's card states, or words that say that it states none."""
    card = fetch(name, "README.md")
    text = card.read_text("utf-8", "replace") if card else ""
    if stated := LICENCE_LINE.search(text):
        return stated["name"]
    return Message("none is stated there; see that page")


def _status_of(error: Exception) -> int | None:
    """Return the HTTP status behind an error of the client's, or None if no answer came."""
    response = getattr(error, "response", None)
    if response is None:  # The client wraps some HTTP errors in errors of its own.
        response = getattr(error.__cause__, "response", None)
    return getattr(response, "status_code", None)


def _endpoint() -> str:
    from huggingface_hub import constants

    return constants.ENDPOINT


def _not_cached(name: str) -> InputError:
    return NoSuchModelError(
        Message(
            "There is no model folder {name}, and the cache has no such model. To download it, unset "
            "HF_HUB_OFFLINE.",
            name=name,
        )
    )


def _gated(name: str) -> InputError:
    return InputError(
        Message(
            "{name} is gated. Accept its terms at {page}, and then log in with `hf auth login`, or set HF_TOKEN.",
            name=name,
            page=f"{_endpoint()}/{name}",
        )
    )


def _no_such_model(name: str) -> InputError:
    return NoSuchModelError(
        Message(
            "There is no model folder {name}, and nothing could be downloaded from {endpoint}: it has no public "
            "model of that name. Check the name. If the model is private, log in with `hf auth login`.",
            name=name,
            endpoint=_endpoint(),
        )
    )


def _download_failed(name: str, file: str, status: int | None) -> InputError:
    if status:
        cause = Message("it answered {status}", status=status)
    else:
        cause = Message("it cannot be reached, or the connection broke")
    return DownloadError(
        Message(
            "{file} of {name} could not be downloaded from {endpoint}: {cause}.\nTry again, or set HF_ENDPOINT to a "
            "mirror, or save the model's files in a folder and give that. HF_HUB_OFFLINE=1 uses the cache alone.",
            file=file,
            name=name,
            endpoint=_endpoint(),
            cause=cause,
        )
    )
