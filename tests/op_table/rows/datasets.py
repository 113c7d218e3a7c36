CASES = []

COVERED_ELSEWHERE = {
    "tests/inputs/datasets/test_against_tensorflow.py": (
        "TensorDataset TensorSliceDataset RangeDataset PyGeneratorDataset MapDataset ParallelMapDataset FilterDataset "
        "FlatMapDataset InterleaveDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2 ZipDataset "
        "ConcatenateDataset ShuffleDataset ShuffleAndRepeatDataset RepeatDataset TakeDataset SkipDataset ShardDataset "
        "CacheDataset PrefetchDataset BatchDatasetV2 PaddedBatchDatasetV2 MapAndBatchDataset UnbatchDataset "
        "WindowDataset GroupByWindowDataset ScanDataset TakeWhileDataset IgnoreErrorsDataset ReduceDataset "
        "OptimizeDataset ModelDataset TextLineDataset TFRecordDataset FixedLengthRecordDatasetV2 CSVDataset "
        "IteratorV2 MakeIterator IteratorGetNext SerializeSparse SerializeManySparse DeserializeSparse "
        "ParseExample ParseSingleExample ParseSingleSequenceExample DecodeCSV DecodeRaw MatchingFiles"
    ),
    "tests/inputs/datasets/test_iterators.py": "OneShotIterator IteratorToStringHandle IteratorFromStringHandleV2",
}
