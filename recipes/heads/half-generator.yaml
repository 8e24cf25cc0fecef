# The generator's half-resolution networks, which restore small alphabetic print.
half_generator: {batch: 8, rate: 1.3e-3, clip: 1, warmup: 40}
crops: {length: 4, slots: 24, foreign_share: 0.01, variations: {tight: 0.18, loose: 0.1, scanned: 0.25, grey: 0.2, stamped: 0.05}}
degradations:
  - {recipe: recipes/heads/small-print.yaml, weight: 66}
  - {recipe: recipes/general/tiny-print.yaml, weight: 14}
  - {recipe: capture, weight: 12}
  - {recipe: recipes/general/out-of-focus.yaml, weight: 4}
  - {recipe: recipes/general/sharp.yaml, weight: 4}
validate_every: 2000
validation_lines: 64
