# Ten years of monthly sales as a trend and a season, with the next year forecast in predicted.csv.
# The data are SIMULATED by scripts/simulate_examples.py, with
# a trend of sd 3, a season that does not drift, and noise of sd 1.
data: data/sales.csv
formula: sales ~ 1
family: gaussian
terms:
  trend: {model: rw2, index: month}
  season: {model: seasonal, index: month, period: 12}
predict:
  grid: {month: [121, 132, 12]}  # first, last, count
  predictive: true  # also the sales themselves, noise included
seed: 1
output: ../results/time_series
