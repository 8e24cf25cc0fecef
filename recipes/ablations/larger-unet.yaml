# Ours (UNet†): no structure prior, and three times the blocks in its place.
model: {prior: {kind: none}, sr: {blocks: 3}}
prior: null
losses: {critic_sees_structure: false}
