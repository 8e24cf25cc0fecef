# Text that needs little or no help, which the model must not harm.
steps:
  - {step: maybe, chance: 0.4, steps: [{step: blur, sigma: [0.5, 2], size: 13}]}
  - {step: resize, of: lr, methods: [area]}
  - {step: maybe, chance: 0.3, steps: [{step: jpeg, quality: [60, 98]}]}
