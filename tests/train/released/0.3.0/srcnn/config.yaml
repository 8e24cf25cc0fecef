model:
  architecture: srcnn
  scale: 4
  window: 12
  widths:
  - 4
  - 4
crops:
  length: 2
  slots: 16
  foreign_share: 0.0
  blank_share: 0.01
  variations: null
  worn_share: 0.0
losses: null
pixel_losses:
  l1: 0.0
  mse: 1.0
  perceptual: 0.0
  perceptual_network: vgg16
  perceptual_weights: null
  adversarial: 0.0
  critic_width: 64
mixed_loss: false
degradations:
- recipe: marconet
  weight: 0.55
  text: any
- recipe: capture
  weight: 0.45
  text: any
recogniser:
  batch: 32
  accumulate: 1
  optimiser: muon
  rate: 0.001
  betas:
  - 0.9
  - 0.99
  clip: 5.0
  warmup: 100
  schedule: linear
  share: 0.15
head: null
router: null
prior: null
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
  schedule: linear
  prior_rate: null
steps: 10
minutes: null
seed: 0
validation_lines: 1
validate_every: 5000
checkpoint_minutes: 5.0
compile: null
