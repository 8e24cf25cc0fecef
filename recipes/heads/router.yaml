# The whole router. A line's script shows in a few heights, so short crops are the hard ones.
head: null
router: {batch: 32, optimiser: muon, rate: 2.0e-3, warmup: 50}
crops: {length: 6, blank_share: 0.02, variations: {repainted: 0.12, tight: 0.3, framed: 0.1}}
