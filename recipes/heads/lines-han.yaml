# Chinese and Japanese lines, which the router sends to the general head.
preset: mixed
image_format: jpeg
text:
  corpora:
    - {path: data/head-inputs/zh.txt}
    - {path: data/head-inputs/ja.txt, language: ja, fonts: [data/head-inputs/cjk]}
  bundled_share: 0.65
  bundled: {english: 0, receipts: 0, amounts: 0, dates: 1, codes: 0, plates: 5}
  length: [2, 12]
