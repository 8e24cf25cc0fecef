model: {width: 16, growth: 8, blocks: 1}
crops: {length: 2}
# VGG would take all the time, so L1 keeps the perceptual loss's place.
pixel_losses: {l1: 1, perceptual: 0, critic_width: 4}
pretraining: {batch: 4, optimiser: muon, rate: 2.0e-3, betas: [0.9, 0.99], clip: 5, warmup: 20, schedule: linear}
restoration: {batch: 4, optimiser: muon, rate: 2.0e-3, betas: [0.9, 0.99], clip: 5, warmup: 20, schedule: linear}
