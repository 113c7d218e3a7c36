"""Fine-tunes BERT-base with Google's unchanged run_classifier.py, and measures the whole program.

    git clone https://github.com/google-research/bert
    hf download google-bert/bert-base-uncased config.json vocab.txt model.safetensors --local-dir weights
    python examples/benchmarks/fine_tune_bert.py bert weights runs/bert --tf1 ../tf1/bin/python

The sentences are made up. It needs `six`, 5 GB of memory and 6 GB of disk. With --tf1, it exits with an error if a loss
differs from TensorFlow's, or if gpugraph takes more time or memory.

In TensorFlow, the script's two reads of the global step race with its increment, so the learning rate is often that of
the next step. With a negative warm-up only one read counts, and on two cores that one comes first in a short run.
"""

import argparse
import json
import math
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Both sides run this. It changes nothing but the seed, which run_classifier.py has no flag for.
LAUNCHER = """\
import functools, os, runpy, sys
import tensorflow as tf

tf.contrib.tpu.RunConfig = functools.partial(tf.contrib.tpu.RunConfig, tf_random_seed=1)
sys.argv = sys.argv[1:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""
SUBJECTS = "the board", "a local paper", "the mayor", "our neighbour", "the research team", "a small airline"
VERBS = "approved", "rejected", "delayed", "described", "questioned", "paid for"
OBJECTS = "the new bridge", "a plan to cut costs", "the annual report", "three offers", "the school's budget"


class Result(NamedTuple):
    seconds: float
    megabytes: float
    first_loss: float
    last_loss: float


def read_safetensors(path):
    """The float32 arrays of a file, which has the size of a JSON header, that header, and then their bytes."""
    raw = np.memmap(path, np.uint8, "r")
    start = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(raw[8:start].tobytes())
    return {
        name: raw[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") == "F32"
    }


def googles_variable(name, value):
    """The name and value that a PyTorch parameter has in modeling.py."""
    scope, kind = re.sub(r"layer\.(\d+)", r"layer_\1", name).replace(".", "/").rsplit("/", 1)
    if scope.endswith("_embeddings"):
        return scope, value
    if scope.endswith("LayerNorm"):
        return f"{scope}/{'gamma' if kind in ('gamma', 'weight') else 'beta'}", value
    return (f"{scope}/kernel", value.T) if kind == "weight" else (f"{scope}/bias", value)


def write_checkpoint(weights, prefix):
    import gpugraph as tf

    arrays = read_safetensors(weights)
    values = dict(googles_variable(name, value) for name, value in arrays.items() if name.startswith("bert."))
    with tf.Graph().as_default(), tf.Session() as sess:
        for name, value in values.items():
            tf.get_variable(name, value.shape).load(value, sess)
        tf.train.Saver().save(sess, str(prefix), write_meta_graph=False)


def write_examples(path, count):
    """Pairs of sentences in MRPC's format. A pair has the label 1 if both have the same verb."""
    rng = random.Random(0)
    rows = ["label\tid\tid\tfirst\tsecond"]
    for index in range(count):
        subject, thing, label = rng.choice(SUBJECTS), rng.choice(OBJECTS), index % 2
        verbs = rng.sample(VERBS, 2)
        rows.append(f"{label}\t0\t0\t{subject} {verbs[label]} {thing}.\tOn Monday, {subject} {verbs[1]} {thing}.")
    path.write_text("\n".join(rows) + "\n")


def first_loss(model_dir):
    import gpugraph as tf

    (path,) = model_dir.glob("events.out.tfevents.*")
    values = (value for event in tf.train.summary_iterator(str(path)) for value in event.summary.value)
    return next(value.simple_value for value in values if value.tag.startswith("loss"))


def fine_tune(name, python, args):
    """Runs the script from nothing to its last checkpoint. Its log and model directory stay in the work directory."""
    model_dir, log = args.work / name, args.work / f"{name}.log"
    shutil.rmtree(model_dir, ignore_errors=True)
    flags = {
        "task_name": "MRPC",
        "do_train": True,
        "data_dir": args.work,
        "vocab_file": args.weights / "vocab.txt",
        "bert_config_file": args.weights / "config.json",
        "init_checkpoint": args.work / "bert_model.ckpt",
        "max_seq_length": args.length,
        "train_batch_size": args.batch_size,
        "num_train_epochs": 1,
        "warmup_proportion": args.warmup,
        "output_dir": model_dir,
    }
    command = [*python, args.work / "launcher.py", args.repository / "run_classifier.py"]
    command += [f"--{flag}={value}" for flag, value in flags.items()]
    environment = {**os.environ, "GPUGRAPH_CACHE": str(model_dir.absolute() / "cache")}  # so compiling is timed too
    os.sync()  # or this run would wait for the last one's files
    started_at = time.perf_counter()
    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started_at
    if status:
        sys.exit(f"{name} failed: see {log}")
    last_loss = float(re.findall(r"Loss for final step: (\S+)\.$", log.read_text(), re.MULTILINE)[-1])
    return Result(seconds, usage.ru_maxrss / 1024, first_loss(model_dir), last_loss)


def shortfalls(ours, theirs):
    if not all(math.isclose(*pair, rel_tol=1e-3) for pair in zip(ours[2:], theirs[2:], strict=True)):
        yield "The losses differ."
    if ours.seconds > theirs.seconds:
        yield "gpugraph is slower."
    if ours.megabytes > theirs.megabytes:
        yield "gpugraph takes more memory."


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path, help="a clone of google-research/bert")
    parser.add_argument("weights", type=Path, help="a directory with config.json, vocab.txt and model.safetensors")
    parser.add_argument("work", type=Path, help="a directory for the checkpoints and logs")
    parser.add_argument("--tf1", metavar="PYTHON", help="an interpreter that has TensorFlow 1.15")
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--length", type=int, default=64)
    parser.add_argument("--warmup", type=float, default=-1, help="the script's warmup_proportion (default: -1)")
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    if not (args.work / "bert_model.ckpt.index").exists():
        write_checkpoint(args.weights / "model.safetensors", args.work / "bert_model.ckpt")
    write_examples(args.work / "train.tsv", args.steps * args.batch_size)
    (args.work / "launcher.py").write_text(LAUNCHER)

    contenders = {"gpugraph": [sys.executable, "-m", "gpugraph"]} | ({"tf1": [args.tf1]} if args.tf1 else {})
    print(f"{'':<10}{'seconds':>9}{'peak MB':>9}{'first loss':>12}{'last loss':>12}")
    results = []
    for name, python in contenders.items():
        results.append(fine_tune(name, python, args))
        print("{:<10}{:>9.1f}{:>9.0f}{:>12.6f}{:>12.6f}".format(name, *results[-1]), flush=True)
    if args.tf1 and (problems := list(shortfalls(*results))):
        sys.exit(" ".join(problems))


if __name__ == "__main__":
    main()
