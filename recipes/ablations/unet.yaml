# Ours (UNet): no structure prior.
model: {prior: {kind: none}}
prior: null
losses: {critic_sees_structure: false}
