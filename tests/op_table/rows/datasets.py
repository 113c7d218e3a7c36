CASES = []

COVERED_ELSEWHERE = {
    "tests/inputs/datasets/test_against_tensorflow.py": (
        "TensorDataset TensorSliceDataset RangeDataset PyGeneratorDataset MapDataset ParallelMapDataset FilterDataset "
        "FlatMapDataset InterleaveDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2 ZipDataset "
        "ConcatenateDataset ShuffleDataset ShuffleAndRepeatDataset RepeatDataset TakeDataset SkipDataset ShardDataset "
        "CacheDataset PrefetchDataset BatchDatasetV2 PaddedBatchDatasetV2 MapAndBatchDataset UnbatchDataset "
        "WindowDataset GroupByWindowDataset ScanDataset TakeWhileDataset IgnoreErrorsDataset ReduceDataset "
        "OptimizeDataset ModelDataset TextLineDataset TFRecordDataset FixedLengthRecordDatasetV2 CSVDataset "
        "BatchDataset PaddedBatchDataset FixedLengthRecordDataset SparseTensorSliceDataset RandomDataset "
        "DirectedInterleaveDataset UniqueDataset DenseToSparseBatchDataset SlidingWindowDataset SqlDataset "
        "LMDBDataset ParseExampleDataset MatchingFilesDataset LatencyStatsDataset BytesProducedStatsDataset "
        "MaxIntraOpParallelismDataset PrivateThreadPoolDataset WrapDatasetVariant UnwrapDatasetVariant "
        "DatasetCardinality DatasetToSingleElement DatasetToTFRecord IteratorGetNextAsOptional "
        "IteratorV2 MakeIterator IteratorGetNext SerializeSparse SerializeManySparse DeserializeSparse "
        "ParseExample ParseSingleExample ParseSingleSequenceExample DecodeCSV DecodeRaw MatchingFiles"
    ),
    "tests/inputs/datasets/test_iterators.py": "OneShotIterator IteratorToStringHandle IteratorFromStringHandleV2",
    "tests/inputs/datasets/test_experimental.py": (
        "ExperimentalBytesProducedStatsDataset ExperimentalCSVDataset ExperimentalDatasetCardinality "
        "ExperimentalDatasetToTFRecord ExperimentalDenseToSparseBatchDataset ExperimentalDirectedInterleaveDataset "
        "ExperimentalGroupByReducerDataset ExperimentalGroupByWindowDataset ExperimentalIgnoreErrorsDataset "
        "ExperimentalLMDBDataset ExperimentalLatencyStatsDataset ExperimentalMapAndBatchDataset "
        "ExperimentalMapDataset ExperimentalMatchingFilesDataset ExperimentalMaxIntraOpParallelismDataset "
        "ExperimentalNonSerializableDataset ExperimentalParallelInterleaveDataset ExperimentalParseExampleDataset "
        "ExperimentalPrivateThreadPoolDataset ExperimentalRandomDataset ExperimentalScanDataset "
        "ExperimentalSetStatsAggregatorDataset ExperimentalSlidingWindowDataset ExperimentalSqlDataset "
        "ExperimentalStatsAggregatorHandle ExperimentalStatsAggregatorSummary ExperimentalTakeWhileDataset "
        "ExperimentalUnbatchDataset ExperimentalUniqueDataset Iterator IteratorFromStringHandle IteratorGetNextSync "
        "AnonymousIterator GeneratorDataset NonSerializableDataset SetStatsAggregatorDataset StatsAggregatorHandle "
        "StatsAggregatorSummary GroupByReducerDataset"
    ),
    "tests/inputs/datasets/test_saving.py": "SerializeIterator DeserializeIterator",
}
