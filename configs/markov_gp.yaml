# Monthly sales as a smooth Gaussian process and a season, by INLA, with the next year forecast in predicted.csv.
# The data are SIMULATED by scripts/simulate_examples.py, with
# a trend of sd 3, a season that does not drift, and noise of sd 1.
data: data/sales.csv
formula: sales ~ 1
family: gaussian
terms:
  trend: {model: markov_gp, index: month, smoothness: 3/2, inducing: 18}
  season: {model: seasonal, index: month, period: 12}
inference: {method: inla}  # or vi, ep, smoother or mcmc
predict:
  grid: {month: [121, 132, 12]}  # first, last, count
seed: 1
output: ../results/markov_gp
