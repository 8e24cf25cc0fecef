"""The version of both distributions: the toolkit and `degradations`."""

__version__ = "0.3.0.dev0"
