"""The losses and validation of each training stage."""
