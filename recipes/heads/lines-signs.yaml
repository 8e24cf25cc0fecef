# Short English text on signs and receipts.
preset: mixed
image_format: jpeg
text:
  bundled: {english: 50, receipts: 22, amounts: 12, dates: 4, codes: 12, chinese: 0, characters: 0, invoices: 0, plates: 0}
  length: [2, 8]
  single_word: 0.4
looks:
  paper: {weight: 0.08}
  document: {weight: 0.42}
  scene: {weight: 0.5}
