# The `paper` preset's three stages, shrunk until a CPU can show them learning a small alphabet.
model:
  window: 4
  encoder: {widths: [8, 16, 16, 32, 32], blocks: [1, 1, 1, 1, 1], token_width: 64, heads: 4, shared_layers: 1}
  prior: {widths: [48, 48, 32, 16, 8], styled_levels: 5, style_width: 32}
  sr: {falling: [16, 16, 32], rising: [16, 16, 8], tail_width: null}
crops: {length: 4, slots: 6}
losses: {critic_width: 8, perceptual: 0}
recogniser: {batch: 8, optimiser: muon, rate: 2.0e-3, warmup: 30, share: 0.2}
prior: {batch: 4, optimiser: muon, rate: 1.0e-3, warmup: 30, schedule: linear, share: 0.55}
restoration: {batch: 4, optimiser: muon, rate: 2.0e-3, prior_rate: 2.0e-5, warmup: 30, schedule: linear}
steps: 2400
validate_every: 600
validation_lines: 128
