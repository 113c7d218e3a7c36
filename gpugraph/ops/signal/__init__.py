"""Signal processing: real Fourier transforms, frames, windows, and the features of speech."""
