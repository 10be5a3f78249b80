# Counts in 30 regions over 10 years, with Knorr-Held's type IV interaction.
# The data are SIMULATED by scripts/simulate_examples.py, with
# sds of 0.4 for space, 0.2 for time and 0.2 for their interaction.
data: data/regions.csv
formula: cases ~ 1
family: {name: poisson, exposure: expected}
terms:
  space: {model: besag, index: region, graph: data/region_edges.csv}
  time: {model: rw1, index: year}
  interaction:
    model: besag
    index: region
    graph: data/region_edges.csv
    group: {model: rw1, index: year}
seed: 1
output: ../results/space_time
