"""The `train-marconet` and `marconet` commands. They import torch only once they have work to do."""
