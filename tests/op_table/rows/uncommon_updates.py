from tests.op_table.case import FLOAT32, Case, fixed, normal, raw

START = [[0.5, -0.01], [2.0, -1.5], [0.25, 1.0]]
GRAD = object()  # its place among the inputs

INTERPRETED = {
    "repeated rows are updated in turn": """SparseApplyAdagradDA ResourceSparseApplyAdagradDA SparseApplyAdagradV2
        ResourceSparseApplyAdagradV2 ResourceSparseApplyKerasMomentum"""
}
COVERED_ELSEWHERE = {
    "tests/inputs/test_accumulators.py": """
        ConditionalAccumulator ResourceConditionalAccumulator SparseConditionalAccumulator AccumulatorApplyGradient
        AccumulatorNumAccumulated AccumulatorSetGlobalStep AccumulatorTakeGradient ResourceAccumulatorApplyGradient
        ResourceAccumulatorNumAccumulated ResourceAccumulatorSetGlobalStep ResourceAccumulatorTakeGradient
        SparseAccumulatorApplyGradient SparseAccumulatorTakeGradient""",
    "tests/training/saving/test_shards_and_v1.py": "Save SaveSlices Restore RestoreSlice ShardedFilespec",
    "tests/summaries/test_writer_ops.py": """
        AudioSummary TensorSummary SummaryWriter CreateSummaryFileWriter FlushSummaryWriter CloseSummaryWriter
        ImportEvent WriteAudioSummary WriteGraphSummary WriteHistogramSummary WriteImageSummary WriteRawProtoSummary
        WriteScalarSummary WriteSummary""",
}


def applied(rule, forms, slot_count, *inputs, **attrs):
    def build(tf, grad):
        steps, state = [], []
        for form in forms.split():
            resource = form.startswith("Resource")
            variables = [tf.Variable(START, use_resource=resource)]
            variables += [tf.Variable([[0.5, 0.25]] * 3, use_resource=resource) for _ in range(slot_count)]
            given = [each.handle if resource else each for each in variables]
            for each in inputs:
                given += [each] if each is not GRAD else [grad, [2, 0, 1]] if "Sparse" in form else [grad]
            step = raw(tf, form + rule, *given, **attrs)
            steps.append(step if resource else step.op)
            state += variables
        return [steps, state]

    return Case(" ".join([rule, *attrs]), build, [fixed(normal(3, 2))], FLOAT32, runs=2, tolerance=1e-5)


DENSE = "Apply ResourceApply"
ALL = "Apply ResourceApply SparseApply ResourceSparseApply"
CASES = [
    applied("AdaMax", DENSE, 2, 0.8, 0.1, 0.9, 0.99, 0.01, GRAD),
    applied("AdagradDA", ALL, 2, GRAD, 0.1, 0.2, 0.3, 4),
    applied("AdagradV2", ALL, 1, 0.1, 0.05, GRAD),
    applied("AddSign", DENSE, 1, 0.1, 1.5, 0.7, 0.9, GRAD),
    applied("PowerSign", DENSE, 1, 0.1, 1.5, 0.7, 0.9, GRAD),
    applied("KerasMomentum", "ResourceApply ResourceSparseApply", 1, 0.1, GRAD, 0.9),
    applied("KerasMomentum", "ResourceApply ResourceSparseApply", 1, 0.1, GRAD, 0.9, use_nesterov=True),
    applied("AdamWithAmsgrad", "ResourceApply", 3, 0.8, 0.7, 0.1, 0.9, 0.99, 0.01, GRAD),
]
