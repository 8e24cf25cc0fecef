# The first round learns the task on lines that are mostly as they were drawn.
crops: {variations: {recoloured: 0.17, grey: 0.08, repainted: 0, dimmed: 0}}
