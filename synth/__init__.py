"""Renders labeled text lines and pages into shards. `synth.api` renders; `synth.shards` reads."""
