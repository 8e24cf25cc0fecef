# Fine-tuning the general head and the trunk. They learn nothing from lines that they recognize already, so all are hard.
recogniser: {share: 1}
crops: {foreign_share: 0, variations: {framed: 0.4}}
degradations:
  - {recipe: marconet, weight: 45, text: wide}
  - {recipe: bsrgan-camera, weight: 10, text: wide}
  - {recipe: capture, weight: 10, text: wide}
  - {recipe: recipes/general/small-chinese.yaml, weight: 35, text: wide}
  - {recipe: marconet, weight: 12, text: narrow}
  - {recipe: bsrgan-camera, weight: 8, text: narrow}
  - {recipe: capture, weight: 20, text: narrow}
  - {recipe: recipes/general/tiny-print.yaml, weight: 25, text: narrow}
  - {recipe: recipes/general/out-of-focus.yaml, weight: 35, text: narrow}
