"""The table that c/runtime.c runs, as 64-bit words.

Each class and constant here has the name that it has in the C, and a test has the C read them all back.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...kernels.nn.windows import WindowDimension
from ...support.sizes import Size

# Slots, to which an address adds its offset.
ABSOLUTE = 0
ARENA = 1
FIRST_ARRAY = 2

# Statuses of a launch. One above 0 is the number of the entry whose requirement failed.
DONE = 0
NOT_DENSE = -1
NO_MEMORY = -2

OPERAND_AXES = 3
THREAD_SEARCH_WORDS = 6
MAX_AXES = 5  # of an IndexMap
DEPTH = 256  # a Gemm that is no deeper finishes each strip of its result in one pass
MAX_PANEL_BYTES = 128  # of a row of a packed panel, with the widest vectors
BLOCK_ARENA_BYTES = 1 << 20  # that each thread has for the temporaries of a block of rows
MAX_TAPS = 16  # along an axis of a Depthwise
SIDE = 6  # of a window of a Winograd's image
MAX_WIDTH = SIDE - 1  # of its other windows
BLOCK = 256  # elements that a loop's interpreter takes at a time, and that a row's total does
GRAIN = 32  # elements by which the interpreter's functions may go past a block
MAX_BLOCK = 64  # its tiles or channels that are multiplied at a time


class Address(NamedTuple):
    """A place in memory. The offset is in bytes."""

    slot: int
    offset: int


class Operand(NamedTuple):
    """One view of a library call. The shape and the strides, in elements, are padded to OPERAND_AXES."""

    slot: int
    offset: int
    element_size: int
    is_float: bool
    shape: Sequence[int]
    strides: Sequence[int]


class Routine(NamedTuple):
    """The code for a loop's last two axes: the addresses of a function and of its Program, if it has one."""

    function: int
    program: int
    is_interpreted: bool


class Place(NamedTuple):
    """Where a Program has one block of an operand, a literal or another value."""

    offset: int  # of its register, in bytes
    element_size: int
    is_loaded: bool
    is_stored: bool
    bits: int  # of a literal


class Step(NamedTuple):
    """One operation of a Program: the address of its function, and four places."""

    function: int
    result: int
    arguments: Sequence[int]


class Reduction(NamedTuple):
    """A Program's reduction of a place into an operand."""

    function: int
    operand: int
    place: int
    overwrites: bool


class Program(NamedTuple):
    """What `interpret` runs."""

    register_bytes: int
    operand_count: int
    literal_count: int
    place_count: int
    step_count: int
    reduction_count: int
    places: Sequence[Place]
    steps: Sequence[Step]
    reductions: Sequence[Reduction]


class Loop(NamedTuple):
    """The arguments of `loop`. Strides are in bytes."""

    body: int  # the address of its Routine
    operands: int
    axes: int
    cut_axis: int
    chunk_size: int
    shape: Sequence[int]
    addresses: Sequence[Address]
    chunk_strides: Sequence[int]
    strides: Sequence[int]  # of all operands along the first axis, then along the second, and so on


NO_LOOP = Loop(0, 0, 0, 0, 0, (), (), (), ())


class RowUpdate(NamedTuple):
    """The arguments of `update_rows`."""

    rows: Address
    table_rows: int
    picked: int  # a bit for each operand that is a table
    loop: Loop


class IndexMap(NamedTuple):
    """The axes that one index of a matrix stands for, outermost first, padded to MAX_AXES."""

    axes: int
    sizes: Sequence[int]
    strides: Sequence[int]


class Gemm(NamedTuple):
    """The arguments of `gemm`."""

    matrices: int
    m: int
    k: int
    n: int
    parts: int  # of the depth, each with a result of its own
    a: Address
    b: Address
    c: Address
    rows: IndexMap
    depth: IndexMap
    b_strides: Sequence[int]
    is_packed: bool
    unmaterialized: int  # the epilogue's operand that is a C without memory, or -1
    epilogue: Loop


class WindowAxis(NamedTuple):
    """A window's element lies at start + tile * tile_step + phase * phase_step + index * step, and is 0 outside."""

    size: int
    stride: int
    start: int
    tile_step: int
    phase_step: int
    step: int


class Windows(NamedTuple):
    """One array of a Winograd convolution, as square windows. Strides are in elements."""

    width: int
    image_stride: int
    input_stride: int
    output_stride: int
    axes: Sequence[WindowAxis]


class Winograd(NamedTuple):
    """What follows the operands of `winograd`."""

    sums_tiles: bool
    images: int
    tiles: Sequence[int]
    inputs: int
    outputs: int
    input_phases: Sequence[int]
    output_phases: Sequence[int]
    tile_blocks: int
    channel_blocks: int
    rounds: int
    parts: int
    row_stride: int
    plane_stride: int
    image: Windows
    filter: Windows
    product: Windows


class Depthwise(NamedTuple):
    """What follows the operands of `depthwise`."""

    computed: int
    images: int
    channels: int
    parts: int
    spatial: Sequence[WindowDimension]


class MovingInput(NamedTuple):
    """An input of a block of rows: where it is for the first block, and the bytes from there to the next."""

    address: Address
    step: int


class RowBlocks(NamedTuple):
    """The arguments of `row_blocks`. After the inputs come the Tables of a block and of the last block."""

    block_count: int
    input_count: int
    table_length: int  # the words of the first Table
    inputs: Sequence[MovingInput]


class Entry(NamedTuple):
    """One statement: the address of its function, and the words of its arguments."""

    function: int
    length: int
    arguments: Sequence[int]


class Table(NamedTuple):
    """A whole trace."""

    entry_count: int
    arena_size: int
    threads: int
    is_long: bool  # so other Python threads may run meanwhile
    timings: int  # the address of an int64 for each entry, or 0
    thread_search: int  # the address of its state, or 0
    entries: Sequence[Entry]


class Move(NamedTuple):
    """What becomes of an array after each iteration: it moves on by some bytes, or changes places with a later slot."""

    step: int
    partner: int  # or 0


class Repetition(NamedTuple):
    """What `repeat` takes beside a Table. It counts the iterations that are `done`."""

    limit: int
    done: int
    moves: Sequence[Move]


_NUMBERS = (int, np.integer, Size)
Fields: TypeAlias = "Sequence[int | Fields]"


def words_of(fields: Fields) -> list[int]:
    """A struct's words, in the order of its fields."""
    words: list[int] = []
    for field in fields:
        if isinstance(field, _NUMBERS):
            words.append(field)
        else:
            words += words_of(field)
    return words
