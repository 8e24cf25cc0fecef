# The files of this directory shrink each preset until minutes on a CPU teach it something, and give all of them
# one optimiser. benchmarks/paper_tables.py uses them. This one gives `tiny` a discriminator to ablate.
losses: {adversarial: 0.02, critic_width: 4}
validate_every: 100000
