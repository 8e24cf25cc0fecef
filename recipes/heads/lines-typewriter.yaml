# Typescripts: an uneven baseline, uneven ink, and the neighboring lines close by.
preset: document
image_format: jpeg
text: {length: [4, 13]}
look:
  regular: 0.8
  height: [0.6, 1]
  tight: 0.2
  neighbours: 0.5
  stretch: {chance: 0.6, range: [0.8, 1.1]}
  thickening: {chance: 0.6}
  spacing: {chance: 0.6, range: [-0.07, 0.04]}
  wander: {chance: 0.7, range: [0.005, 0.04]}
  uneven_ink: {chance: 0.7}
  dot_matrix: {chance: 0}
  stamp: {chance: 0.01}
