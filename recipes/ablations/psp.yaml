# Ours (PSP): w comes from pSp's strided convolutions, not the Transformer.
model: {encoder: {style_by: psp}}
