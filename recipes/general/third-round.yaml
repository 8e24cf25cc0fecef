# The last round sees more stamps, which the model must leave as they are.
crops: {variations: {stamped: 0.1}}
