# The libraries that gmrfmpi is timed against. They stay out of .venv, since they bring their own BLAS and MPI.
#
#     micromamba create -y -p ./.venv-peers -f scripts/benchmarks/environment.yml
#     .venv/bin/python scripts/benchmarks/solver.py
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - libblas=*=*openblas # the default BLAS makes CHOLMOD and MUMPS much slower
  - scikit-sparse=0.4 # CHOLMOD
  - petsc4py # MUMPS
  - numba
  - pip
  - pip:
      - pypardiso
      - polyagamma
      - pymc>=5,<6
      - nutpie
