# Disease mapping with BYM2. predicted.csv has each district's chance of a relative risk above 1.5.
# The data are SIMULATED by scripts/simulate_examples.py, with
# a slope of 0.3, sd 0.5 and mix 0.7.
data: data/districts.csv
formula: cases ~ 1 + poverty
family: {name: poisson, exposure: expected}
terms:
  district:
    model: bym2
    graph: data/district_edges.csv
    sd: {pc: {above: 1, probability: 0.05}}
predict:
  data: data/districts.csv
  thresholds: 1.5
  totals: {weights: expected}  # the mean number of cases in all districts, in totals.csv
seed: 1
output: ../results/areal
