model: {width: 16, blocks: 2, recogniser_width: 64}
recogniser: {batch: 8, optimiser: muon, rate: 2.0e-3, betas: [0.9, 0.99], clip: 5, warmup: 20, schedule: linear, share: 0.35}
restoration: {batch: 4, optimiser: muon, rate: 2.0e-3, betas: [0.9, 0.99], clip: 5, warmup: 20, schedule: linear}
