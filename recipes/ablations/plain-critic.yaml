# Ours (D⁻): the discriminator does not see the structure.
losses: {critic_sees_structure: false}
