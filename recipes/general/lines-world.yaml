# Traditional Chinese, Japanese and accented Latin, so that tuning does not make the recognizer forget them.
preset: mixed
fonts: [data/inputs/world-fonts]
text:
  corpora:
    - {path: data/inputs/traditional.txt}
    - {path: data/inputs/japanese.txt}
    - {path: data/inputs/european.txt}
  length: [4, 9]
