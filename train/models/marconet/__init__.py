"""MARCONet: an encoder, a generative structure prior and an SR network."""
