# Chinese lines of the bundled model. scripts/gather_training_data.py fills data/inputs first.
preset: mixed
fonts: [fonts/data, data/inputs/fonts]
text:
  corpora: [{path: data/inputs/chinese.txt}]
  bundled_share: 0.8  # the manuals' vocabulary is narrow, so their sentences stay a small part
  bundled: {chinese: 45, characters: 25, invoices: 14, dates: 2, english: 0, receipts: 0, amounts: 0, codes: 0, plates: 0}
  alphabet: data/inputs/alphabet.txt
  length: [4, 9]
  single_word: 0
looks:
  paper: {weight: 0.33, contrast: 24}
  document: {weight: 0.42, stamp: {chance: 0.15}}
  scene: {weight: 0.25}
