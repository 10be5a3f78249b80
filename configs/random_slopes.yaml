# Growth curves: each child has an intercept and a slope, and the two are correlated.
# The data are SIMULATED by scripts/simulate_examples.py, with
# an intercept of 20 (sd 3), a slope of 2 (sd 1), a correlation of 0.5, and noise of sd 1.
data: data/children.csv
formula: score ~ 1 + visit
family: gaussian
terms:
  child: {model: iid2d, weights: [1, visit]}
seed: 1
output: ../results/random_slopes
