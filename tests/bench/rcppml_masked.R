# Runs RcppML on ratings for missing.py. For each setting it prints k, the L2 penalty, the
# iterations, the median seconds, and the RMSE on the held-out ratings.
given <- as.list(commandArgs(trailingOnly = TRUE))
names(given) <- c("library", "training", "held", "threads")
suppressMessages(library(RcppML, lib.loc = given$library))
x <- as(readMM(given$training), "CsparseMatrix")
# Its mask = "zeros" acts only in cross-validation, so the unknown cells are listed.
unknown <- as(1 * as.matrix(x == 0), "CsparseMatrix")
held <- summary(readMM(given$held))

settings <- expand.grid(iterations = c(1, 2, 3, 5), l2 = c(0, 1e-5), k = c(1, 20))
for (i in seq_len(nrow(settings))) with(settings[i, ], {
  seconds <- c()
  for (run in seq_len(if (k == 1) 3 else 1)) {
    began <- as.numeric(Sys.time())
    model <- nmf(x, k, tol = 0, maxit = iterations, L2 = c(l2, l2), mask = unknown, seed = 1,
                 threads = as.integer(given$threads))
    seconds <- c(seconds, as.numeric(Sys.time()) - began)
  }
  w <- model@w %*% diag(model@d, k)
  predicted <- rowSums(w[held$i, , drop = FALSE] * t(model@h)[held$j, , drop = FALSE])
  cat(k, l2, iterations, median(seconds), sqrt(mean((predicted - held$x)^2)), "\n")
})
