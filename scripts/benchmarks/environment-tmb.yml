# TMB, which inla.py is timed against, with the compiler that its templates need.
#
#     micromamba create -y -p ./.venv-tmb -f scripts/benchmarks/environment-tmb.yml
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libblas=*=*openblas # the default BLAS makes CHOLMOD much slower
  - r-tmb
  - r-rcppeigen
  - cxx-compiler
  - make
