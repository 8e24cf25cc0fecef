model:
  architecture: marconet
  scale: 4
  window: 12
  encoder:
    backbone: residual
    widths:
    - 4
    - 4
    - 8
    blocks:
    - 1
    - 1
    - 1
    token_width: 8
    heads: 2
    shared_layers: 1
    head_layers: 0
    positions: distance
  prior:
    kind: stylegan
    code_layout: spatial
    widths:
    - 8
    - 4
    - 2
    - 2
    styled_levels: 2
    style_width: 4
    style_per_character: true
    candidates: 4
    scales:
    - 32
    - 64
  sr:
    falling:
    - 4
    - 4
    - 4
    rising:
    - 4
    - 4
    - 2
    blocks: 1
    tail_width: null
    transform: line
    spectral_norm: false
  non_categorical: false
crops:
  length: 3
  slots: 8
  foreign_share: 0.06
  blank_share: 0.01
losses:
  pixel_l1: 10.0
  pixel_mse: 5.0
  ink: 2.0
  structure: 2.0
  structure_by: cross-entropy
  heat: 2.0
  classes: 1.0
  classes_by: centres
  boxes: 0.1
  giou: 0.0
  perceptual: 0.0
  perceptual_network: vgg16
  perceptual_weights: null
  adversarial: 0.0
  critic_width: 64
  critic_sees_structure: true
mixed_loss: false
degradations:
- recipe: marconet
  weight: 0.55
- recipe: capture
  weight: 0.45
recogniser:
  batch: 8
  accumulate: 1
  optimiser: muon
  rate: 0.003
  betas:
  - 0.9
  - 0.99
  clip: 5.0
  warmup: 30
  schedule: linear
  share: 0.15
prior: null
restoration:
  batch: 2
  accumulate: 1
  optimiser: muon
  rate: 0.02
  betas:
  - 0.9
  - 0.99
  clip: 5.0
  warmup: 1
  schedule: linear
  prior_rate: null
steps: 8
minutes: null
seed: 0
validation_lines: 128
validate_every: 500
checkpoint_minutes: 5.0
compile: null
