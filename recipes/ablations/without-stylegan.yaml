# Ours (w/o S): each character's code scales and shifts its features directly.
model: {prior: {kind: codes}}
prior: null
losses: {critic_sees_structure: false}
