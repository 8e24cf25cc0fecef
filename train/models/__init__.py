"""Network definitions and model files. The training code is in `train.stages`."""
