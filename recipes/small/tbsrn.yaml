model: {width: 16, blocks: 1, recogniser_width: 64, recogniser_blocks: [1, 1, 1, 1, 1], vision_layers: 1, language_layers: 1}
recogniser: {batch: 8, optimiser: muon, rate: 2.0e-3, betas: [0.9, 0.99], clip: 5, warmup: 20, schedule: linear, share: 0.35}
restoration: {batch: 2, optimiser: muon, rate: 2.0e-3, betas: [0.9, 0.99], clip: 5, warmup: 20, schedule: linear}
