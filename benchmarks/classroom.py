"""This benchmark measures how one server copes with thirty simulated pupils.

    python benchmarks/classroom.py [MINUTES]

Each pupil, over and over, fits a table of their own, follows a sentence through the translator, and trains a
Transformer for four steps. They make the requests that the pages make, with a short pause before each click and none
between the frames of an animation. The report gives each route's response times, the errors, and the server's memory.
docs/workbench.md has the figures.
"""

import argparse
import random
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import Any, NamedTuple

import httpx2
import psutil
from served import served
from timing import BYTES_PER_MB

from whygrad.data.corpora.phrasebook import phrasebook

PUPILS = 30
MEMORY_READINGS = 10
MIN_PAUSE_SECONDS = 0.3
MAX_PAUSE_SECONDS = 1.5
TIMEOUT_SECONDS = 300
BLOCKS_PER_SENTENCE = 6  # that a pupil clicks on
MAX_PRINTED_ERRORS = 5
PAIRS = phrasebook(3000, seed=5)


class FinishedRun(NamedTuple):
    """This is a pupil's run in the Playground, which the server must not forget."""

    table_id: str
    run_id: str
    epochs: int


class Pupil:
    """This is one visitor of the server, who keeps a record of its response times and its errors."""

    def __init__(self, address: str, name: str) -> None:
        self.client = httpx2.Client(
            base_url=f"{address}/api", params={"visitor": name}, timeout=TIMEOUT_SECONDS
        )
        self.rng = random.Random(name)
        self.seconds_by_route: defaultdict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []
        self.last_run: FinishedRun | None = None

    def work(self, deadline: float) -> None:
        """Do the three exercises in turn, in an order of this pupil's own, until the deadline."""
        exercises = [self.fit_table, self.follow_sentence, self.train_transformer]
        for exercise in cycle(self.rng.sample(exercises, len(exercises))):
            if time.monotonic() >= deadline:
                return
            try:
                exercise()
                self.check_last_run()
            except (RuntimeError, httpx2.HTTPError) as error:
                self.errors.append(str(error))

    def fit_table(self) -> None:
        """Upload a table, watch a network learn it, and look at three of the network's numbers."""
        csv = self._draw_table().encode()
        table_id = self._post("playground/tables", content=csv, params={"name": "own.csv"})["data"]
        settings = {"hidden": "8,8", "epochs": "30"}
        run_id = self._click("playground/start", data=table_id, settings=settings)["run"]
        frame = self._request("playground/frame", run=run_id)
        while not frame["done"]:
            frame = self._request("playground/frame", run=run_id, pace="frame")
        self.last_run = FinishedRun(table_id, run_id, frame["result"]["epochs"])

        self._request("playground/diagnosis", run=run_id)
        for cell in ("layer.0[0,1]", "layer.1.weight[2,3]", "loss"):
            row = self.rng.randint(1, 100)
            self._click("playground/cell", run=run_id, cell=cell, row=row, backward="weight" in cell)

    def follow_sentence(self) -> None:
        """Trace a sentence pair, and look at one value or gradient in each of several blocks."""
        text, target = self.rng.choice(PAIRS)
        blocks = self._click("transformer/trace", text=text, target=target)["parts"]
        for block in self.rng.sample(blocks, BLOCKS_PER_SENTENCE):
            cell = self.rng.choice(block["stages"] + block["parameters"])["name"]
            backward = self.rng.random() < 0.5
            self._click("transformer/cell", text=text, target=target, cell=cell, backward=backward)

    def train_transformer(self) -> None:
        run_id = self._click("learning/start", settings={"steps": "4"})["run"]
        is_done = False
        while not is_done:
            is_done = self._request("learning/frame", run=run_id, pace="frame")["done"]

    def check_last_run(self) -> None:
        """Raise an error if the server has lost this pupil's last table, or the run on it."""
        if self.last_run is None:
            return
        columns = self._request("playground/columns", data=self.last_run.table_id)
        frame = self._request("playground/frame", run=self.last_run.run_id)
        if not columns or frame["result"]["epochs"] != self.last_run.epochs:
            raise RuntimeError("A table or a run was lost.")

    def _draw_table(self) -> str:
        """Return a CSV of five random columns, and a class that says whether the first two have the same sign."""
        lines = ["a,b,c,d,e,kind"]
        for _ in range(self.rng.randint(100, 1500)):
            inputs = [round(self.rng.gauss(0, 1), 3) for _ in range(5)]
            kind = "y" if inputs[0] * inputs[1] > 0 else "x"
            lines.append(",".join([*map(str, inputs), kind]))
        return "\n".join(lines)

    def _click(self, route: str, **body: object) -> Any:
        """Pause as a person would, and then send the request."""
        time.sleep(self.rng.uniform(MIN_PAUSE_SECONDS, MAX_PAUSE_SECONDS))
        return self._request(route, **body)

    def _request(self, route: str, **body: object) -> Any:
        return self._post(route, json=body)

    def _post(self, route: str, **options: Any) -> Any:
        start = time.perf_counter()
        response = self.client.post(f"/{route}", **options)
        self.seconds_by_route[route].append(time.perf_counter() - start)
        if response.is_error:
            raise RuntimeError(f"{route}: {response.text}")
        return response.json()


def run_lesson(pupils: list[Pupil], server: psutil.Process, seconds: float) -> list[int]:
    """Let all the pupils work at once, and return the server's resident bytes at even intervals."""
    deadline = time.monotonic() + seconds
    memory_readings = [server.memory_info().rss]
    with ThreadPoolExecutor(len(pupils)) as pool:
        futures = [pool.submit(pupil.work, deadline) for pupil in pupils]
        for _ in range(MEMORY_READINGS):
            time.sleep(seconds / MEMORY_READINGS)
            memory_readings.append(server.memory_info().rss)
        for future in futures:
            future.result()
    return memory_readings


def print_report(pupils: list[Pupil], memory_readings: list[int]) -> None:
    """Print the response times of each route, the first few errors, and the memory."""
    seconds_by_route = defaultdict(list)
    errors = []
    for pupil in pupils:
        errors.extend(pupil.errors)
        for route, seconds in pupil.seconds_by_route.items():
            seconds_by_route[route].extend(seconds)

    for route, seconds in sorted(seconds_by_route.items()):
        median_ms = 1000 * statistics.median(seconds)
        longest_ms = 1000 * max(seconds)
        print(f"{route:22} {len(seconds):6} requests, median {median_ms:.0f} ms, longest {longest_ms:.0f} ms")
    print(f"Errors and lost work: {len(errors)}")
    for error in errors[:MAX_PRINTED_ERRORS]:
        print(error)
    megabytes = ", ".join(f"{size / BYTES_PER_MB:.0f}" for size in memory_readings)
    print(f"The server's memory, at even steps: {megabytes} MB")


def main() -> None:
    """Hold one lesson. A teacher warms the server up first, and must still find that work afterwards."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=5)
    minutes = parser.parse_args().minutes
    with served() as (address, server):
        teacher = Pupil(address, "teacher")
        pupils = [Pupil(address, f"pupil {number}") for number in range(PUPILS)]
        teacher.fit_table()
        teacher.train_transformer()
        memory_readings = run_lesson(pupils, server, 60 * minutes)
        teacher.check_last_run()
    print_report(pupils, memory_readings)


if __name__ == "__main__":
    main()
