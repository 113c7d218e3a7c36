"""What TensorBoard reads: summary ops and event files."""
