# BayesNewton, which markov.py is compared with. It declares no dependencies, and needs a JAX that has `DeviceArray`.
#
#     micromamba create -y -p ./.venv-bayesnewton -f scripts/benchmarks/environment-bayesnewton.yml
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - bayesnewton==1.3.4
      - jax==0.4.13
      - jaxlib==0.4.13
      - objax==1.7.0
      - numpy<2
      - scipy<1.12
      - numba
      - six
