# `capture` without the sizes at which nobody could read Chinese.
base: capture
change:
  below_lr: {factor: [0.32, 0.8]}
