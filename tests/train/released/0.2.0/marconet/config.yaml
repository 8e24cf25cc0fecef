model:
  architecture: marconet
  scale: 4
  window: 4
  encoder:
    backbone: resnet45
    widths:
    - 8
    - 8
    - 8
    - 8
    - 8
    blocks:
    - 1
    - 1
    - 1
    - 1
    - 1
    token_width: 8
    heads: 2
    shared_layers: 2
    head_layers: 1
    positions: sine
    classes_by: transformer
    style_by: transformer
  prior:
    kind: stylegan
    code_layout: tiled
    widths:
    - 8
    - 8
    - 8
    - 4
    - 4
    styled_levels: 5
    style_width: 8
    style_per_character: false
    candidates: 1
    scales:
    - 32
    - 64
  sr:
    falling:
    - 8
    - 8
    - 8
    rising:
    - 8
    - 8
    - 4
    blocks: 1
    tail_width: 4
    transform: characters
    spectral_norm: true
  non_categorical: false
crops:
  length: 4
  slots: 3
  foreign_share: 0.06
  blank_share: 0.01
  variations: null
losses:
  pixel_l1: 10.0
  pixel_mse: 0.0
  ink: 0.0
  structure: 20.0
  structure_by: l1
  heat: 2.0
  classes: 1.0
  classes_by: ctc
  boxes: 0.1
  giou: 1.0
  perceptual: 0.0
  perceptual_network: vgg16
  perceptual_weights: null
  adversarial: 0.02
  critic_width: 2
  critic_sees_structure: true
pixel_losses: null
mixed_loss: false
degradations:
- recipe: marconet
  weight: 0.55
  text: any
- recipe: capture
  weight: 0.45
  text: any
recogniser:
  batch: 2
  accumulate: 1
  optimiser: adam
  rate: 0.0003
  betas:
  - 0.9
  - 0.99
  clip: 5.0
  warmup: 500
  schedule: linear
  share: 0.3
prior:
  batch: 2
  accumulate: 1
  optimiser: adam
  rate: 0.0001
  betas:
  - 0.0
  - 0.99
  clip: 5.0
  warmup: 100
  schedule: constant
  share: 0.3
pretraining: null
restoration:
  batch: 2
  accumulate: 1
  optimiser: adam
  rate: 0.001
  betas:
  - 0.9
  - 0.99
  clip: 5.0
  warmup: 1
  schedule: plateau
  prior_rate: 1.0e-06
steps: 10
minutes: null
seed: 0
validation_lines: 1
validate_every: 5000
checkpoint_minutes: 5.0
compile: null
