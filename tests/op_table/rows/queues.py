"""Queues and readers, whose ops show their behaviour only over several runs."""

CASES = []
COVERED_ELSEWHERE = {
    "tests/conformance/test_conformance.py": (
        "FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 QueueEnqueueV2 QueueEnqueueManyV2 QueueDequeueV2 "
        "QueueDequeueManyV2 QueueDequeueUpToV2 QueueCloseV2 QueueSizeV2 QueueIsClosedV2 TextLineReaderV2 "
        "TFRecordReaderV2 FixedLengthRecordReaderV2 WholeFileReaderV2 IdentityReaderV2 ReaderReadV2 ReaderReadUpToV2 "
        "ReaderResetV2 ReaderSerializeStateV2 ReaderRestoreStateV2 ReaderNumRecordsProducedV2 "
        "Barrier BarrierClose BarrierIncompleteSize BarrierInsertMany BarrierReadySize BarrierTakeMany MapClear "
        "MapIncompleteSize MapPeek MapSize MapStage MapUnstage MapUnstageNoKey OrderedMapClear "
        "OrderedMapIncompleteSize OrderedMapPeek OrderedMapSize OrderedMapStage OrderedMapUnstage "
        "OrderedMapUnstageNoKey Stage StageClear StagePeek StageSize Unstage PriorityQueueV2 RecordInput LMDBReader "
        "FakeQueue "
        "ReaderNumWorkUnitsCompletedV2 AddSparseToTensorsMap AddManySparseToTensorsMap TakeManySparseFromTensorsMap"
    ),
    "tests/inputs/queues/test_first_versions.py": (
        "FIFOQueue FixedLengthRecordReader IdentityReader PaddingFIFOQueue PriorityQueue QueueClose QueueDequeue "
        "QueueDequeueMany QueueDequeueUpTo QueueEnqueue QueueEnqueueMany QueueIsClosed QueueSize RandomShuffleQueue "
        "ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted ReaderRead ReaderReadUpTo ReaderReset "
        "ReaderRestoreState ReaderSerializeState TFRecordReader TextLineReader WholeFileReader"
    ),
}
