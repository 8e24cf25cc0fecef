"""Datasets, augmentation and batch loading."""
