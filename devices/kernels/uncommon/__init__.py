"""Math and array kernels that few programs use, and that are therefore loaded on demand."""
