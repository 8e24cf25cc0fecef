# Ours (#64): the prior is applied only to the features 64 high.
model: {prior: {scales: [64]}}
