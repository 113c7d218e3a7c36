"""Sessions that start, watch and recover a training job."""
