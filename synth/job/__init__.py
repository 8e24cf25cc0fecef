"""The render job: plans a dataset's shards, writes them in parallel, and resumes after an interruption."""

from synth.job.run import RenderResult, render

__all__ = ["RenderResult", "render"]
