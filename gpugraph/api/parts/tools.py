from gpugraph.summaries import drawing

EXPORTS = {
    "": {"show_graph": drawing.show_graph},
    "python.client.timeline": {
        name: f"lazy:gpugraph.session.timeline:{name}"
        for name in ("Timeline", "AllocationMaximum", "StepStatsAnalysis")
    },
    "core.framework.step_stats_pb2": {
        name: f"proto:{name}" for name in ("StepStats", "DeviceStepStats", "NodeExecStats")
    },
}
