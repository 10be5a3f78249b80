# TMB's side of inla.py, in a folder that holds tmb.cpp, rows.csv and R.mtx. It writes estimates.csv and seconds.txt.
# Arguments: the model, the rate of sd's prior, the intercept's prior sd, and how many fits to time.
library(TMB)
given <- commandArgs(trailingOnly = TRUE)
invisible(compile("tmb.cpp", flags = "-O2 -w", framework = "TMBad"))
dyn.load(dynlib("tmb"))

data <- c(read.csv("rows.csv"), list(
  model = given[1], R = Matrix::readMM("R.mtx"), sd_rate = as.numeric(given[2]), intercept_sd = as.numeric(given[3])
))
level <- rep(log(sum(data$y) / sum(data$size)), length(data$y))
start <- switch(data$model,
  bym2 = list(log_sd = 0, x = level, logit_mix = 0, eta = level),
  logit = list(log_sd = log(0.5), x = 0 * level, intercept = 0)
)

fit <- function() {
  random <- intersect(names(start), c("x", "eta", "intercept"))
  objective <- MakeADFun(data, start, random = random, DLL = "tmb", silent = TRUE)
  stopifnot(nlminb(objective$par, objective$fn, objective$gr)$convergence == 0)
  sdreport(objective)
}

seconds <- Inf
for (each in seq_len(as.integer(given[4]))) seconds <- min(seconds, system.time(report <- fit())[["elapsed"]])
write.csv(summary(report, "report"), "estimates.csv")
cat(seconds, file = "seconds.txt")
