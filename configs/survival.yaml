# Censored survival times, with a frailty for each hospital. For a Cox model, add --set family.name=cox.
# The data are SIMULATED by scripts/simulate_examples.py, with
# shape 1.5, log hazard ratios of -0.7 (treated) and 0.03 (age), and a frailty of sd 0.4.
data: data/patients.csv
formula: days ~ 1 + treated + age + f(hospital)
family: {name: weibull, event: died}
seed: 1
output: ../results/survival
