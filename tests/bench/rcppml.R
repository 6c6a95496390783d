# Runs RcppML for peers.py, and prints the seconds and the loss after each iteration.
given <- as.list(commandArgs(trailingOnly = TRUE))
names(given) <- c("library", "matrix", "k", "storage", "solver", "sweeps", "start", "seed",
                  "clock", "threads", "iterations")
suppressMessages(library(RcppML, lib.loc = given$library))

# The rows of X become columns, which is where RcppML expects the samples.
input <- file(given$matrix, "rb")
sizes <- readBin(input, "integer", 3)
offsets <- readBin(input, "integer", sizes[1] + 1)
indices <- readBin(input, "integer", sizes[3])
x <- new("dgCMatrix", Dim = sizes[2:1], p = offsets, i = indices,
         x = readBin(input, "double", sizes[3]))
close(input)
squared_norm <- sum(x@x^2)
if (given$storage == "dense") x <- as.matrix(x)

fit <- function(iterations, start, on_iteration) {
  set.seed(as.integer(given$seed))
  nmf(x, as.integer(given$k), tol = 0, maxit = iterations, seed = start, solver = given$solver,
      cd_maxit = as.integer(given$sweeps), threads = as.integer(given$threads),
      on_iteration = on_iteration)
}

# Its loss starts from a single-precision sum of squares, so find that sum from a short fit's factors.
last_loss <- NA
model <- fit(1, "random", function(iteration, loss, ...) last_loss <<- loss)
w <- model@w %*% diag(model@d)
explained <- 2 * sum(w * (x %*% t(model@h))) - sum(crossprod(w) * tcrossprod(model@h))
its_squared_norm <- last_loss + explained

now <- function() if (given$clock == "cpu") sum(proc.time()[1:2]) else as.numeric(Sys.time())
print_iteration <- compiler::cmpfun(function(iteration, loss, ...) {
  cat(sprintf("%.6f %.10g\n", now() - began, (loss - its_squared_norm + squared_norm) / 2))
  flush(stdout())
})
invisible(compiler::enableJIT(0))  # or R would compile functions on the clock
invisible(gc())
began <- now()
invisible(fit(as.integer(given$iterations), given$start, print_iteration))
