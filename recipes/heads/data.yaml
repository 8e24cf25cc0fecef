# The crops and degradations of all the heads and the router.
crops: {length: 9, slots: 48}
degradations:
  - {recipe: recipes/heads/small-print.yaml, weight: 48}
  - {recipe: recipes/general/sharp.yaml, weight: 10}
  - {recipe: scan, weight: 4}
  - {recipe: fax, weight: 2}
  - {recipe: capture, weight: 16, text: narrow}
  - {recipe: recipes/general/tiny-print.yaml, weight: 8, text: narrow}
  - {recipe: recipes/general/out-of-focus.yaml, weight: 8, text: narrow}
  - {recipe: marconet, weight: 4, text: narrow}
  - {recipe: recipes/general/small-chinese.yaml, weight: 22, text: wide}
  - {recipe: marconet, weight: 12, text: wide}
validate_every: 2000
validation_lines: 256
