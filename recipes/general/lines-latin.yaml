# English words, receipts, amounts and codes.
preset: mixed
fonts: [fonts/data, data/inputs/fonts]
text:
  corpora: [{path: data/inputs/english.txt}]
  bundled_share: 0.85
  bundled: {english: 38, receipts: 22, amounts: 14, dates: 5, codes: 18, chinese: 0, characters: 0, invoices: 0, plates: 0}
  alphabet: data/inputs/alphabet.txt
  length: [3, 9]
  single_word: 0.15
looks:
  paper: {weight: 0.14, contrast: 24}
  document: {weight: 0.42}
  scene: {weight: 0.44}
