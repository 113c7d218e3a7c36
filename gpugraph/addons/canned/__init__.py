"""Ready-made Estimators, and the heads that turn their logits into predictions, losses and metrics."""
