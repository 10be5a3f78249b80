# What proportion of enteric outbreaks is campylobacter, and how does it vary over a district?
#
#     campylobacter ~ Binomial(outbreaks, p),   logit p = intercept + field(x, y)
#
# The data are SIMULATED by scripts/simulate_lancaster.py, because those of the Lancaster study are not
# public. They share its shape (399 outbreaks at 248 locations, 234 campylobacter) and nothing else.
data: lancaster_simulated.csv
formula: campylobacter ~ 1
family: {name: binomial, trials: outbreaks}
terms:
  field:
    model: matern
    lattice: [64, 64]
    coords: [x, y]
    bounds: [[-5, 35], [-5, 35]]  # km; the extent of the map. Its edges are open, so it needs no margin
    sd: {pc: {above: 3, probability: 0.05}}
    range: {pc: {below: 3, probability: 0.05}}  # km
seed: 1
output: ../results/lancaster
