"""Kills a random task of the example at random moments, and starts it again.

python -m tests.cluster.kills [--kills N] [--sync] [--seed N]

After each kill, every checkpoint that the directory lists must read whole. Training must then write a new one, at a
later step, unless the next kill comes first, as one in three does.
"""

import argparse
import random
import sys
import time
from collections import Counter

import numpy as np

import gpugraph as tf
from tests.cluster.processes import Tasks

PATIENCE = 90


def newest_step(directory):
    newest = tf.train.latest_checkpoint(directory)
    return int(newest.rpartition("-")[2]) if newest else -1


def check_checkpoints(directory):
    """Reads them, which checks their checksums. Gives how many there were."""
    state = tf.train.get_checkpoint_state(directory)
    count = 0
    for prefix in state.all_model_checkpoint_paths if state else ():
        try:
            values = [tf.train.load_variable(prefix, name) for name, _ in tf.train.list_variables(prefix)]
        except tf.errors.NotFoundError:
            if prefix in tf.train.get_checkpoint_state(directory).all_model_checkpoint_paths:
                raise
            continue  # the chief has just replaced it with a newer one
        assert len(values) == 15 and all(np.isfinite(each).all() for each in values), prefix
        count += 1
    return count


def wait_for_progress(tasks, directory):
    """Gives the seconds that it took. One checkpoint may have been under way, so it waits for two."""
    started_at = time.monotonic()
    for _ in range(2):
        step = newest_step(directory)
        while newest_step(directory) <= step:
            ended = [name for name, process in tasks.processes.items() if process.poll() is not None]
            if ended or time.monotonic() - started_at > PATIENCE:
                logs = "".join(f"\n== {name}\n{tasks.log(name)[-3000:]}" for name in tasks.names)
                sys.exit(f"{ended} ended.{logs}" if ended else f"Training hangs.{logs}")
            time.sleep(0.05)
    return time.monotonic() - started_at


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--sync", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    with Tasks(servers=2, workers=2) as tasks:
        directory = str(tasks.directory / "model")
        options = ["--steps", 10**9, "--checkpoints", directory, "--save-secs", 0.1, *["--sync"] * args.sync]
        for name in tasks.names:
            tasks.start_example(name, *options)
        wait_for_progress(tasks, directory)
        victims, recoveries, checked = Counter(), [], 0
        for number in range(args.kills):
            time.sleep(rng.uniform(0, 1.5))
            job, task = victim = rng.choice(tasks.names)
            tasks.hosts[victim].kill()
            victims[f"{job} {task}"] += 1
            checked += check_checkpoints(directory)
            tasks.start_example(victim, *options)
            if rng.random() < 2 / 3 or number == args.kills - 1:
                recoveries.append(wait_for_progress(tasks, directory))
        print(f"{tasks.network}: {args.kills} kills {dict(sorted(victims.items()))}, no hang")
        print(f"{checked} checkpoints read whole; the last is of step {newest_step(directory)}")
        print(f"Training was back after {np.median(recoveries):.1f} s (median), and at most {max(recoveries):.1f} s")


if __name__ == "__main__":
    main()
