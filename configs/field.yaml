# Draws from a Matérn field with fixed parameters; the range is in cells.
# They go to draws.h5, as the dataset "draws" of shape (100, 400, 400).
field: {model: matern, lattice: [400, 400], range: 20, sd: 1}
draws: 100
seed: 1
output: ../results/field
