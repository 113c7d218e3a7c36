"""The ops between MPI ranks. TensorFlow has none of them, so they are compared with NumPy elsewhere."""

CASES = []

COVERED_ELSEWHERE = {
    "tests/distribute/collectives_program.py": (
        "HorovodAllreduce HorovodGroupedAllreduce HorovodAllgather HorovodBroadcast"
    )
}
