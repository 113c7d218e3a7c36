"""Trains an LSTM to predict the next character of a text, and then lets it write.

With no file it learns from the help topics that ship with Python.
"""

import argparse
import math
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import gpugraph as tf

EMBEDDING_SIZE = 32
LEARNING_RATE, MAX_GRADIENT_NORM = 0.005, 5.0
HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 50_000
REPORTS = 10


class Model:
    """One graph for training and for writing: the batch's size and length are fed, and so is the state."""

    def __init__(self, alphabet_size, units, layers):
        self.inputs = tf.placeholder(tf.int32, [None, None], name="inputs")
        self.targets = tf.placeholder(tf.int32, [None, None], name="targets")
        self.temperature = tf.placeholder(tf.float32, [], name="temperature")

        embedding = tf.get_variable(
            "embedding", [alphabet_size, EMBEDDING_SIZE], initializer=tf.initializers.truncated_normal
        )
        cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(units) for _ in range(layers)])
        self.first_state = cell.zero_state(tf.shape(self.inputs)[0], tf.float32)
        embedded = tf.nn.embedding_lookup(embedding, self.inputs)
        outputs, self.last_state = tf.nn.dynamic_rnn(cell, embedded, initial_state=self.first_state)
        logits = tf.layers.dense(outputs, alphabet_size)

        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=self.targets, logits=logits))
        variables = tf.trainable_variables()
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), MAX_GRADIENT_NORM)
        self.train = tf.train.AdamOptimizer(LEARNING_RATE).apply_gradients(zip(gradients, variables, strict=True))
        self.bits = loss / math.log(2)
        self.next_character = tf.multinomial(logits[:, -1] / self.temperature, 1)

    def read(self, sess, rows, length, *actions):
        """Goes along the rows, carrying the state over, and yields the bits per character of each stretch."""
        state = {}
        for start in range(0, rows.shape[1] - length, length):
            stretch = rows[:, start : start + length + 1]
            feeds = {self.inputs: stretch[:, :-1], self.targets: stretch[:, 1:], **state}
            bits, last_state, _ = sess.run([self.bits, self.last_state, actions], feeds)
            state = {self.first_state: last_state}
            yield bits

    def write(self, sess, prompt, count, temperature):
        """Yields the characters that follow `prompt`, as ids."""
        feeds = {self.inputs: [prompt], self.temperature: temperature}
        for _ in range(count):
            feeds[self.inputs], feeds[self.first_state] = sess.run([self.next_character, self.last_state], feeds)
            yield feeds[self.inputs][0, 0]


def as_rows(ids, count):
    return ids[: len(ids) // count * count].reshape(count, -1)


def train(sess, model, ids, args):
    held = max(args.length + 1, min(int(len(ids) * HELD_OUT_SHARE), MAX_HELD_OUT))
    rows = as_rows(ids[:-held], args.batch_size)
    held_out = as_rows(ids[-held:], min(args.batch_size, held // (args.length + 1)))
    step, recent, start = 0, [], time.perf_counter()
    while step < args.steps:
        for bits in model.read(sess, rows, args.length, model.train):
            step += 1
            recent.append(bits)
            if step % math.ceil(args.steps / REPORTS) == 0 or step == args.steps:
                unseen = np.mean(list(model.read(sess, held_out, args.length)))
                print(
                    f"Step {step:5}/{args.steps}  bits per character {np.mean(recent):.3f}, held out {unseen:.3f}  "
                    f"{time.perf_counter() - start:.1f} s",
                    flush=True,
                )
                recent.clear()
            if step == args.steps:
                break


def positive(kind):
    def number(text):
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return kind(text)

    return number


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a text in UTF-8")
    for flag, default, meaning in (
        ("--steps", 1000, "training steps"),
        ("--units", 128, "units in a layer"),
        ("--layers", 1, "LSTM layers"),
        ("--batch-size", 32, "stretches of text in a step"),
        ("--length", 50, "characters in a stretch"),
        ("--sample", 500, "characters to write"),
        ("--temperature", 0.6, "lower makes the sample more cautious"),
    ):
        parser.add_argument(flag, type=positive(type(default)), default=default, help=f"{meaning} (default: {default})")
    parser.add_argument("--prompt", help="how the sample begins (default: as the text does)")
    parser.add_argument("--seed", type=int, default=1, help="for the weights and the sample (default: %(default)s)")
    return parser.parse_args()


def main():
    args = parse_arguments()
    try:
        text = args.file.read_text(encoding="utf-8-sig") if args.file else "\n".join(topics.values())
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(f"Cannot read {args.file} as UTF-8 text: {error}")
    needed = math.ceil((args.batch_size + 1) * (args.length + 1) / (1 - HELD_OUT_SHARE))
    if len(text) < needed:
        sys.exit(f"The text has {len(text)} characters, and this --batch-size and --length need {needed}.")
    alphabet, prompt = sorted(set(text)), args.prompt or text[:20]
    if unknown := set(prompt).difference(alphabet):
        sys.exit(f"The prompt has characters that the text lacks: {''.join(sorted(unknown))!r}")
    id_of = {character: index for index, character in enumerate(alphabet)}
    print(f"Training on {len(text):,} characters, of {len(alphabet)} kinds")

    tf.set_random_seed(args.seed)
    model = Model(len(alphabet), args.units, args.layers)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        train(sess, model, np.fromiter(map(id_of.get, text), np.int32, len(text)), args)
        written = model.write(sess, [id_of[character] for character in prompt], args.sample, args.temperature)
        print("\n" + prompt + "".join(alphabet[index] for index in written))


if __name__ == "__main__":
    main()
