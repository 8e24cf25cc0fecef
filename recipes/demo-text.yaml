# The Chinese and English lines that `make demo` blurs and restores.
preset: document
text:
  bundled: {chinese: 1, invoices: 1, english: 1, receipts: 1, characters: 0, amounts: 0, dates: 0, codes: 0, plates: 0}
  length: [5, 9]
