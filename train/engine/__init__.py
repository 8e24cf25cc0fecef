"""The training loop that all models and stages share. `run.train_model` is its entry point."""
