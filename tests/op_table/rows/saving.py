"""The ops that write files and messages. Their results are compared with TensorFlow's elsewhere."""

CASES = []

COVERED_ELSEWHERE = {
    "tests/addons/test_framework.py": "GenerateVocabRemapping LoadAndRemapMatrix",
    "tests/training/saving/test_tensorflow_files.py": (
        "SaveV2 RestoreV2 ShardedFilename MergeV2Checkpoints ScalarSummary HistogramSummary ImageSummary "
        "AudioSummaryV2 TensorSummaryV2 MergeSummary"
    ),
}
