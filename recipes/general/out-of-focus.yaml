# Latin text photographed from afar: more blur than `capture`, then a camera's own sharpening.
steps:
  - step: below_lr
    factor: [0.35, 0.8]
    steps:
      - {step: resize, factor: 2, of: lr, methods: [area]}
      - step: one_of
        weights: [4, 2, 1]
        steps:
          - {step: blur, sigma: [1.2, 3.2], anisotropic: 0.3, size: 19}
          - {step: defocus, radius: [2, 5.5]}
          - {step: sequence, steps: [{step: blur, sigma: [0.8, 2], size: 13}, {step: motion, length: [3, 9]}]}
      - {step: resize, of: lr}
      - {step: gaussian_noise, sigma: [0.3, 3], grey: 0.5}
      - {step: maybe, chance: 0.4, steps: [{step: sharpen, sigma: [0.8, 2], amount: [0.3, 1.5], threshold: 0}]}
      - {step: maybe, chance: 0.4, steps: [{step: jpeg, quality: [70, 98]}]}
  - {step: resize, of: lr, methods: [cubic]}
