# The first round sees lines only at their full height.
crops: {flat_share: 0}
