# Training the bundled model's locator, prior and SR network.
recogniser: null
crops: {length: 3, slots: 16}
degradations:
  - {recipe: recipes/general/sharp.yaml, weight: 5}
  - {recipe: bsrgan-camera, weight: 5}
  - {recipe: marconet, weight: 42, text: wide}
  - {recipe: capture, weight: 12, text: wide}
  - {recipe: recipes/general/small-chinese.yaml, weight: 36, text: wide}
  - {recipe: marconet, weight: 18, text: narrow}
  - {recipe: capture, weight: 30, text: narrow}
  - {recipe: recipes/general/tiny-print.yaml, weight: 20, text: narrow}
  - {recipe: recipes/general/out-of-focus.yaml, weight: 22, text: narrow}
