# Number plates, seen from the side.
preset: scene
fonts: [fonts/data, data/inputs/fonts]
text:
  bundled: {plates: 1, english: 0, receipts: 0, amounts: 0, dates: 0, codes: 0, chinese: 0, characters: 0, invoices: 0}
  length: [4, 5]
  single_word: 0
look:
  height: [0.6, 0.95]
  margin: [0.05, 0.3]
  stretch: {chance: 1, range: [0.5, 1]}
  thickening: {chance: 0.7}
  spacing: {chance: 0.8, range: [0.02, 0.2]}
  slant: {chance: 0.6, range: [-15, 15]}
  rotation: {chance: 0.9, range: [-9, 9]}
  perspective: {chance: 0.5}
  curve: {chance: 0}
  outline: {chance: 0}
  rules: {chance: 0}
  neighbours: 0
  surfaces: {photo: 0, paper: 0, board: 1}
  surface_colours: ["#1040c0", "#123080", "#2860d8", "#4a68a8", "#d8a820", "#80d0a0", "#d8d8d8", "#202020"]
  ink_colours: ["#f0f0f0", "#c8d0e0", "#181818"]
  contrast: 60
