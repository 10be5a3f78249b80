# PETSc with the MPI that it was built on. See docs/petsc.md.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - petsc=*=real*
  - petsc4py
  - mpi4py
  - openmpi
  - libblas=*=*openblas # the default BLAS makes MUMPS much slower
  - pip
