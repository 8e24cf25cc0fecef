# A page scanned at 50 to 130 dpi: its lines are 8 to 21 pixels high, blurred, noisy and compressed.
steps:
  - step: below_lr
    factor: [0.26, 0.65]
    steps:
      - {step: resize, factor: 2, of: lr, methods: [area]}
      - {step: maybe, chance: 0.85, steps: [{step: blur, sigma: [0.4, 2], anisotropic: 0.15, size: 13}]}
      - {step: resize, of: lr, methods: [area, area, linear]}
      - {step: maybe, chance: 0.8, steps: [{step: gaussian_noise, sigma: [0.5, 7], grey: 0.85}]}
      - {step: maybe, chance: 0.8, steps: [{step: jpeg, quality: [35, 92]}]}
  - {step: resize, of: lr, methods: [cubic]}
