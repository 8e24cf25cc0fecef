# Ours (CRNN): characters are classified by bidirectional LSTMs, not the Transformer.
model: {encoder: {classes_by: crnn}}
compile: false  # recurrent layers do not compile
