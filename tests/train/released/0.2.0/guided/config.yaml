model:
  architecture: guided
  window: 16
  prior_widths:
  - 8
  - 8
  sr_widths:
  - 8
  - 8
  - 8
crops:
  length: 2
  slots: 20
  foreign_share: 0.03
  blank_share: 0.01
  variations:
    tight: 0.38
    loose: 0.14
    framed: 0.2
    scanned: 0.17
    recoloured: 0.06
    stamped: 0.05
    grey: 0.06
    repainted: 0.27
    dimmed: 0.07
losses: null
pixel_losses: null
mixed_loss: true
degradations:
- recipe: capture
  weight: 6.0
  text: any
- recipe: marconet
  weight: 3.0
  text: any
- recipe: bsrgan-camera
  weight: 1.0
  text: any
recogniser:
  batch: 2
  accumulate: 1
  optimiser: relative-adam
  rate: 1.0e-30
  betas:
  - 0.9
  - 0.999
  clip: 1.0
  warmup: 30
  schedule: linear
  share: 0.3
prior: null
pretraining: null
restoration:
  batch: 2
  accumulate: 1
  optimiser: muon
  rate: 0.0013
  betas:
  - 0.9
  - 0.99
  clip: 1.0
  warmup: 1
  schedule: linear
  prior_rate: null
steps: 10
minutes: null
seed: 0
validation_lines: 1
validate_every: 1000
checkpoint_minutes: 5.0
compile: null
