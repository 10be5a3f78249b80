# The model of lancaster.yaml on 160,000 cells of 100 m: a job for several ranks.
#
# The data are SIMULATED by scripts/simulate_lancaster.py, because those of the Lancaster study are not public.
data: lancaster_simulated.csv
formula: campylobacter ~ 1
family: {name: binomial, trials: outbreaks}
terms:
  field:
    model: matern
    lattice: [400, 400]
    coords: [x, y]
    bounds: [[-5, 35], [-5, 35]]  # km; the extent of the map. Its edges are open, so it needs no margin
    sd: {pc: {above: 3, probability: 0.05}}
    range: {pc: {below: 3, probability: 0.05}}  # km
seed: 1
output: ../results/lancaster_400
