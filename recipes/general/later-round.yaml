# A trained model gains more from steadier steps than from more of them.
recogniser: {accumulate: 4}
restoration: {accumulate: 4, rate: 1.1e-3}
validate_every: 1000
