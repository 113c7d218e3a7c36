"""Times one server with its workers, each on a host of its own, or watches the server's memory.

python -m tests.cluster.benchmark [--python PYTHON_WITH_TENSORFLOW] [--workers N] [--megabits N] [--memory]
"""

import argparse
import json
import re
import statistics
import subprocess
from pathlib import Path

from tests.cluster.processes import ROOT, Tasks

SERVER = "ps", 0


class Benchmark:
    def __init__(self, tasks):
        self._tasks = tasks
        script = [ROOT / "examples" / "benchmarks" / "cluster_task.py", json.dumps(tasks.spec)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._server, *self._workers = (tasks.start(name, [*script, *name], **pipes) for name in tasks.names)

    def order(self, order, workers=None, **options):
        workers = workers or self._workers
        for worker in workers:
            print(json.dumps([order, options]), file=worker.stdin, flush=True)
        answers = [worker.stdout.readline() for worker in workers]
        assert all(answers), "".join(map(self._tasks.log, self._tasks.names))
        return list(map(json.loads, answers))

    def build(self, model):
        self.order("build", model=model)
        self.order("initialize", self._workers[:1])

    def time(self, model, seconds):
        self.build(model)
        self.order("train", seconds=seconds)  # compiles
        before = self._traffic()
        rounds = [self.order("train", seconds=seconds / 3) for _ in range(3)]
        rates = [sum(steps / taken for steps, taken in each) for each in rounds]
        kilobytes = (self._traffic() - before) / 1000 / sum(steps for each in rounds for steps, _ in each)
        spread = f"{min(rates):.0f} to {max(rates):.0f}"
        print(f"{model}: {statistics.median(rates):.0f} steps/s ({spread}), {kilobytes:.0f} kB a step", flush=True)

    def watch_memory(self, model):
        self.build(model)
        self.order("train", steps=1000 // len(self._workers))
        sizes = [self._megabytes()]
        for _ in range(4):
            self.order("train", steps=2500 // len(self._workers))
            sizes.append(self._megabytes())
        print(f"{model}: the server's MB, over 10,000 steps:", *sizes, flush=True)
        sizes = [self._megabytes()]
        for _ in range(4):
            self.order("reconnect", self._workers[:1], times=25)
            sizes.append(self._megabytes())
        print(f"{model}: the server's MB, over 100 reconnections:", *sizes, flush=True)

    def _traffic(self):
        """On the server's link, both ways."""
        return sum(self._tasks.hosts[SERVER].traffic()) if self._tasks.network.is_isolated else float("nan")

    def _megabytes(self):
        status = Path(f"/proc/{self._server.pid}/status").read_text()
        return round(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["dense", "wide", "embedding"])
    parser.add_argument("--python", help="an interpreter that has TensorFlow 1.15, to time that instead")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--megabits", type=int)
    parser.add_argument("--seconds", type=float, default=3, help="for each model, after as long to warm up")
    parser.add_argument("--memory", action="store_true")
    args = parser.parse_args()
    with Tasks(1, args.workers, args.megabits, args.python) as tasks:
        print(tasks.network)
        benchmark = Benchmark(tasks)
        for model in args.models:
            if args.memory:
                benchmark.watch_memory(model)
            else:
                benchmark.time(model, args.seconds)


if __name__ == "__main__":
    main()
