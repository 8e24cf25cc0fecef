# A sharp scan of Latin print, reduced until it is 7 to 12 pixels high, and compressed.
steps:
  - step: below_lr
    factor: [0.22, 0.375]
    steps:
      - {step: resize, of: lr, methods: [area, area, linear]}
      - {step: maybe, chance: 0.3, steps: [{step: gaussian_noise, sigma: [0.5, 3], grey: 0.8}]}
      - {step: maybe, chance: 0.8, steps: [{step: jpeg, quality: [40, 90]}]}
  - {step: resize, of: lr, methods: [cubic]}
