"""Utilities that training and inference share."""
