# Ours (#32): the prior is applied only to the features 32 high.
model: {prior: {scales: [32]}}
