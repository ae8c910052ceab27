"""Thirty simulated pupils on one server: python benchmarks/classroom.py [MINUTES]

Each in turn fits a table of their own, follows a sentence, and trains a Transformer for four steps. They make the
requests that the pages make, with a pause of 0.3 to 1.5 s between clicks and none between frames.
"""

import random
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import Any

import httpx2
from served import served

from whygrad.data.corpora.phrasebook import phrasebook

PUPILS, READINGS = 30, 10
PAIRS = phrasebook(3000, seed=5)


class Pupil:
    def __init__(self, address: str, name: str) -> None:
        self.client = httpx2.Client(base_url=f"{address}/api", params={"visitor": name}, timeout=300)
        self.draw, self.times, self.errors = random.Random(name), defaultdict(list), []
        self.kept: tuple[str, str, int] | None = None  # the last table, its run, and that run's epoch

    def ask(self, path: str, content: bytes | None = None, **body: Any) -> Any:
        began, sent = time.perf_counter(), {"content": content} if content else {"json": body}
        answer = self.client.post(f"/{path}", params={"name": "own.csv"} if content else None, **sent)
        self.times[path].append(time.perf_counter() - began)
        if answer.is_error:
            raise RuntimeError(f"{path}: {answer.text}")
        return answer.json()

    def click(self, path: str, **body: Any) -> Any:
        time.sleep(self.draw.uniform(0.3, 1.5))
        return self.ask(path, **body)

    def work(self, until: float) -> None:
        tasks = cycle(self.draw.sample([self.fit_a_table, self.follow_a_sentence, self.watch], 3))
        while time.monotonic() < until:
            try:
                next(tasks)()
                self.find_earlier_work()
            except (RuntimeError, httpx2.HTTPError) as error:
                self.errors.append(str(error))

    def fit_a_table(self) -> None:
        rows = [
            [round(self.draw.gauss(0, 1), 3) for _ in range(5)] for _ in range(self.draw.randint(100, 1500))
        ]
        text = "a,b,c,d,e,kind\n" + "\n".join(
            f"{','.join(map(str, r))},{'xy'[r[0] * r[1] > 0]}" for r in rows
        )
        data = self.ask("playground/tables", text.encode())["data"]
        run = self.click("playground/start", data=data, settings={"hidden": "8,8", "epochs": "30"})["run"]
        frame = self.ask("playground/frame", run=run)
        while not frame["done"]:
            frame = self.ask("playground/frame", run=run, pace="frame")
        self.kept = data, run, frame["result"]["epochs"]
        self.ask("playground/diagnosis", run=run)
        for cell in "layer.0[0,1]", "layer.1.weight[2,3]", "loss":
            self.click(
                "playground/cell", run=run, cell=cell, row=self.draw.randint(1, 100), backward="w" in cell
            )

    def follow_a_sentence(self) -> None:
        asked = dict(zip(("text", "target"), self.draw.choice(PAIRS), strict=True))
        for part in self.draw.sample(self.click("transformer/trace", **asked)["parts"], 6):
            stage, backward = (
                self.draw.choice(part["stages"] + part["parameters"])["name"],
                self.draw.random() < 0.5,
            )
            self.click("transformer/cell", **asked, cell=stage, backward=backward)

    def watch(self) -> None:
        run = self.click("learning/start", settings={"steps": "4"})["run"]
        while not self.ask("learning/frame", run=run, pace="frame")["done"]:
            pass

    def find_earlier_work(self) -> None:
        if self.kept:
            data, run, epoch = self.kept
            if (
                not self.ask("playground/columns", data=data)
                or self.ask("playground/frame", run=run)["result"]["epochs"] != epoch
            ):
                raise RuntimeError("A table or a run was lost.")


if __name__ == "__main__":
    seconds = 60 * float(sys.argv[1] if sys.argv[1:] else 5)
    with served() as (address, server), ThreadPoolExecutor(PUPILS) as pool:
        teacher, pupils = Pupil(address, "teacher"), [Pupil(address, f"pupil {n}") for n in range(PUPILS)]
        teacher.fit_a_table()
        teacher.watch()
        until, memory = time.monotonic() + seconds, [server.memory_info().rss]
        jobs = [pool.submit(pupil.work, until) for pupil in pupils]
        for _ in range(READINGS):
            time.sleep(seconds / READINGS)
            memory.append(server.memory_info().rss)
        for job in jobs:
            job.result()
        teacher.find_earlier_work()
    errors = [error for pupil in pupils for error in pupil.errors]
    for path in sorted({path for pupil in pupils for path in pupil.times}):
        times = sorted(1000 * one for pupil in pupils for one in pupil.times[path])
        print(
            f"{path:22} {len(times):6} requests, median {statistics.median(times):.0f} ms, longest {times[-1]:.0f} ms"
        )
    print(f"Errors and lost work: {len(errors)}", *errors[:5], sep="\n")
    print(f"The server's memory, at even steps: {', '.join(f'{size / 1e6:.0f}' for size in memory)} MB")
