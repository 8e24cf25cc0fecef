# Short lines of body text, stored losslessly, since they are the targets of the half-resolution generator.
preset: mixed
text: {length: [4, 7]}
looks:
  paper: {weight: 0.03}
  scene: {weight: 0.12}
  document:
    weight: 0.85
    regular: 0.7
    height: [0.58, 1]
    tight: 0.25
    neighbours: 0.45
    stretch: {chance: 0.3, range: [0.8, 1.15]}
    spacing: {chance: 0.25, range: [-0.04, 0.1]}
    dot_matrix: {chance: 0.02}
    stamp: {chance: 0.02}
    rules: {chance: 0.12}
