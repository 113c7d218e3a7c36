"""The C reads back what table.py writes, field by field, and has the same constants."""

import ctypes
import itertools

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import table, toolchain
from gpugraph.devices.kernels.nn.windows import WindowDimension

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")

# The fields that lie beyond a struct's fixed part.
ACCESSORS = {
    "addresses": "loop_addresses(&{})",
    "chunk_strides": "loop_chunk_strides(&{})",
    "strides": "loop_strides(&{})",
    "steps": "program_steps(&{})",
    "reductions": "program_reductions(&{})",
}


def examples():
    """One of each struct, in which no two words but the counts are equal."""
    number = itertools.count(100).__next__

    def numbers(count):
        return [number() for _ in range(count)]

    def addresses(count):
        return [table.Address(*numbers(2)) for _ in range(count)]

    def windows():
        return table.Windows(*numbers(4), [table.WindowAxis(*numbers(6)) for _ in range(2)])

    index_maps = [table.IndexMap(number(), numbers(table.MAX_AXES), numbers(table.MAX_AXES)) for _ in range(2)]
    loop = table.Loop(number(), 2, 3, *numbers(2), numbers(3), addresses(2), numbers(2), numbers(6))
    entries = [table.Entry(number(), length, numbers(length)) for length in (2, 1)]
    places, steps = (
        [table.Place(*numbers(5)) for _ in range(3)],
        [table.Step(*numbers(2), numbers(3)) for _ in range(2)],
    )
    return [
        table.Routine(*numbers(3)),
        table.Program(*numbers(3), 3, 2, 1, places, steps, [table.Reduction(*numbers(4))]),
        table.Operand(*numbers(4), numbers(table.OPERAND_AXES), numbers(table.OPERAND_AXES)),
        table.Gemm(*numbers(5), *addresses(3), *index_maps, numbers(3), *numbers(2), loop),
        table.Winograd(
            *numbers(2), numbers(2), *numbers(2), numbers(2), numbers(2), *numbers(6), *(windows() for _ in range(3))
        ),
        table.Depthwise(*numbers(4), [WindowDimension(*numbers(6)) for _ in range(2)]),
        table.RowUpdate(*addresses(1), *numbers(2), loop),
        table.RowBlocks(*numbers(3), [table.MovingInput(each, number()) for each in addresses(2)]),
        table.Table(*numbers(6), entries),
        table.Repetition(*numbers(2), [table.Move(*numbers(2)) for _ in range(2)]),
    ]


def fields(place, value):
    """The C expression for each word of a value, and the word."""
    if isinstance(value, int):
        yield place, value
    elif isinstance(value, list) and isinstance(value[0], table.Entry):
        place = f"(const Entry *){place}"
        for entry in value:
            yield from fields(f"(*{place})", entry)
            place = f"next_entry({place})"
    elif isinstance(value, list):
        for index, element in enumerate(value):
            yield from fields(f"{place}[{index}]", element)
    else:
        for name, field in value._asdict().items():
            is_beyond = isinstance(value, table.Loop | table.Program) and name in ACCESSORS
            yield from fields(ACCESSORS[name].format(place) if is_beyond else f"{place}.{name}", field)


def test_the_c_has_the_same_layout_and_constants():
    structs = examples()
    expected = {name: value for name, value in vars(table).items() if name.isupper() and isinstance(value, int)}
    for index, struct in enumerate(structs):
        expected.update(fields(f"(*(const {type(struct).__name__} *)structs[{index}])", struct))
    reads = "".join(f"*out++ = (i64){expression};\n" for expression in expected)
    source = "#define REAL float\n#define INTEGER int\n"
    source += "".join(f'#include "{name}.c"\n' for name in ("runtime", "gemm", "winograd", "depthwise", "rows"))
    source += '#include "program.h"\n'
    source += f"void read_back(const void **structs, i64 *out) {{\n{reads}}}\n"
    library = toolchain.load(source, toolchain.find_compiler(), toolchain.current_level())
    words = [np.array(table.words_of(struct), np.int64) for struct in structs]
    pointers = (ctypes.c_void_p * len(words))(*(each.ctypes.data for each in words))
    found = np.empty(len(expected), np.int64)
    library.read_back(pointers, ctypes.c_void_p(found.ctypes.data))
    assert dict(zip(expected, found.tolist(), strict=True)) == expected
