# English words on signs and labels, so that tuning does not make the recognizer forget how they are spelt.
preset: mixed
fonts: [fonts/data, data/inputs/fonts]
text:
  bundled: {english: 1, receipts: 0, amounts: 0, dates: 0, codes: 0, chinese: 0, characters: 0, invoices: 0, plates: 0}
  alphabet: data/inputs/alphabet.txt
  length: [3, 5]
  single_word: 0.4
looks:
  paper: {weight: 0.1}
  document: {weight: 0.2}
  scene: {weight: 0.7}
