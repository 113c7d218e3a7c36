"""Queues and readers, whose ops show their behaviour only over several runs."""

CASES = []
COVERED_ELSEWHERE = {
    "tests/conformance/test_conformance.py": (
        "FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 QueueEnqueueV2 QueueEnqueueManyV2 QueueDequeueV2 "
        "QueueDequeueManyV2 QueueDequeueUpToV2 QueueCloseV2 QueueSizeV2 QueueIsClosedV2 TextLineReaderV2 "
        "TFRecordReaderV2 FixedLengthRecordReaderV2 WholeFileReaderV2 IdentityReaderV2 ReaderReadV2 ReaderReadUpToV2 "
        "ReaderResetV2 ReaderSerializeStateV2 ReaderRestoreStateV2 ReaderNumRecordsProducedV2 "
        "ReaderNumWorkUnitsCompletedV2 AddSparseToTensorsMap AddManySparseToTensorsMap TakeManySparseFromTensorsMap"
    )
}
