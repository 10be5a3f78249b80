# The places of trees in a plot, as a log-Gaussian Cox process. predicted.csv maps trees per square metre.
# The data are SIMULATED by scripts/simulate_examples.py, with
# an intercept of -3, sd 0.8 and a range of 30 m.
data: data/trees.csv
formula: ~ 1
family: {name: lgcp, coords: [x, y], window: [[0, 100], [0, 100]], cells: [40, 40]}
terms:
  field: {model: matern, coords: [x, y], lattice: [40, 40]}  # without `lattice`, a mesh
predict:
  grid: {x: [1.25, 98.75, 40], y: [1.25, 98.75, 40]}  # the centres of the cells
  totals: {weights: 6.25}  # their area, so this is the expected number of trees
seed: 1
output: ../results/point_pattern
