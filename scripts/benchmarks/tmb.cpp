// The models of inla.py for TMB. R is fixed, so its determinant is left out. The priors carry their Jacobians.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(model);
  DATA_VECTOR(y);
  DATA_VECTOR(size);  // exposures or trials
  DATA_SPARSE_MATRIX(R);
  DATA_SCALAR(sd_rate);
  DATA_SCALAR(intercept_sd);
  PARAMETER(log_sd);
  PARAMETER_VECTOR(x);
  Type sd = exp(log_sd), n = x.size(), squares = (x * (R * x)).sum();
  Type log_density = log_sd - sd_rate * sd;
  ADREPORT(sd);
  if (model == "bym2") {
    // x = intercept + sd √mix u. A constraint on u, or a prior on the mean of x, would make the Hessian dense.
    PARAMETER(logit_mix);
    PARAMETER_VECTOR(eta);
    Type mix = invlogit(logit_mix), spatial = sd * sd * mix, intercept = x.sum() / n;
    log_density += log(mix * (1 - mix)) / 2 - (n - 1) * log(spatial) / 2 - squares / spatial / 2;
    log_density += dnorm(eta, x, sd * sqrt(1 - mix), true).sum() + (y * eta - size * exp(eta)).sum();
    ADREPORT(mix);
    ADREPORT(intercept);
  } else {
    PARAMETER(intercept);
    vector<Type> eta = intercept + x;
    log_density += dnorm(intercept, Type(0), intercept_sd, true) - n * log_sd - squares / (2 * sd * sd);
    log_density += (y * eta - size * log(1 + exp(eta))).sum();
    ADREPORT(intercept);
  }
  return -log_density;
}
