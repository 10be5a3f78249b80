# Prevalence in 150 villages, on a mesh. predicted.csv maps the chance that it is above 30% without bed nets.
# The data are SIMULATED by scripts/simulate_examples.py, with
# an intercept of -1, a slope of -0.5, sd 1 and a range of 30 km.
data: data/villages.csv
formula: positive ~ 1 + nets
family: {name: binomial, trials: tested}
terms:
  field: {model: matern, coords: [x, y]}
predict:
  grid: {x: [0, 100, 51], y: [0, 100, 51]}  # first, last, count
  at: {nets: 0}
  thresholds: 0.3
seed: 1
output: ../results/geostatistics
