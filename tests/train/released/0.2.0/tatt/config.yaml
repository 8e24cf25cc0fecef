model:
  architecture: tatt
  width: 16
  blocks: 1
  mask_channel: false
  recogniser_width: 16
  non_categorical: false
crops: null
losses: null
pixel_losses: null
mixed_loss: false
degradations:
- recipe: capture
  weight: 1.0
  text: any
recogniser:
  batch: 2
  accumulate: 1
  optimiser: muon
  rate: 0.001
  betas:
  - 0.9
  - 0.99
  clip: 5.0
  warmup: 100
  schedule: linear
  share: 0.3
prior: null
pretraining: null
restoration:
  batch: 2
  accumulate: 1
  optimiser: adam
  rate: 0.001
  betas:
  - 0.5
  - 0.999
  clip: 0.25
  warmup: 1
  schedule: constant
  prior_rate: null
steps: 10
minutes: null
seed: 0
validation_lines: 1
validate_every: 2000
checkpoint_minutes: 5.0
compile: null
