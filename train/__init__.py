"""Training, restoration and evaluation. The Python API is in `train.restoration`."""
