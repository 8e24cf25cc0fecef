# Ours (w/o C): the StyleGAN starts from each character's LR features, and draws it in colour.
model: {prior: {kind: features}}
prior: null
losses: {critic_sees_structure: false}
