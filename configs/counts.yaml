# Catches of fish that are overdispersed, and have extra zeros.
# The data are SIMULATED by scripts/simulate_examples.py, with
# an intercept of 1, a slope of 0.5, lakes of sd 0.4, size 3, and a probability of 0.25 for an extra zero.
data: data/catches.csv
formula: fish ~ 1 + depth + f(lake)
family:
  name: zeroinflated
  counts: {name: nbinomial, exposure: hours}
seed: 1
output: ../results/counts
