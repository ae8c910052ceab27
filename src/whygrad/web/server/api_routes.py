"""This module turns plain typed functions into the routes under /api, and runs each in a pool of threads.

Each kind of slow work has a pool of its own. So a quick request is not held up by a queue of slow ones. The pools also
limit how many requests run at once, and so how much memory they take, however many visitors there are.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from fastapi import FastAPI, Response

from whygrad.web.server.replies import Json, json_reply

THREADS_IN_POOL = {
    "clicks": 3,  # quick requests, such as for the arithmetic behind one number
    "runs": 2,  # uploading a table, and training a small network on one
    "traces": 2,  # recording every value and gradient of a model for one example
    "learning": 1,  # training a small Transformer
    "doctor": 1,  # diagnosing a training run
    "why": 1,  # attributing an answer to its inputs and to parts of the model
}


class Route(NamedTuple):
    """A function that answers a POST to /api/`path`.

    FastAPI reads its signature: an argument that is a pydantic model is the body, and the others are in the query.
    """

    path: str
    answer: Callable[..., Json]
    pool: str = "clicks"


class WorkerPools:
    """These are the pools of threads in which the requests under /api wait their turn."""

    def __init__(self) -> None:
        self._pools = {name: ThreadPoolExecutor(count) for name, count in THREADS_IN_POOL.items()}

    async def reply(self, pool: str, answer: Callable[[], Json]) -> Response:
        """Call `answer` and write its result as JSON, both in a thread of the named pool."""
        future = self._pools[pool].submit(lambda: json_reply(answer()))
        return await asyncio.wrap_future(future)


def add_api_routes(app: FastAPI, routes: Iterable[Route], pools: WorkerPools) -> None:
    for route in routes:
        endpoint = _make_endpoint(route, pools)
        app.add_api_route(f"/api/{route.path}", endpoint, methods=["POST"], response_model=None)


def _make_endpoint(route: Route, pools: WorkerPools) -> Callable[..., Awaitable[Response]]:
    """Wrap a route's function in a coroutine that shows FastAPI the same signature."""

    async def endpoint(**arguments: object) -> Response:
        return await pools.reply(route.pool, partial(route.answer, **arguments))

    # This sets an attribute, through `vars` because a type checker would refuse a plain assignment.
    vars(endpoint)["__signature__"] = inspect.signature(route.answer)
    return endpoint
