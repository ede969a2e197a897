# Time glmnet inside R on request. The protocol is that of server.py, the files
# are those of exchange.py, and best_time is that of _timing.py.

if (!suppressMessages(suppressWarnings(require(glmnet)))) quit()
MAX_CALLS <- 8

read_problem <- function(folder) {
  read <- function(name, type = "double") {
    path <- file.path(folder, name)
    readBin(path, type, file.size(path) / if (type == "double") 8 else 4)
  }
  y <- read("y")
  X <- if (readLines(file.path(folder, "layout")) %in% c("C", "F")) {
    matrix(read("X"), nrow = length(y))
  } else {
    indptr <- read("indptr", "integer")
    sparseMatrix(
      i = read("indices", "integer"), p = indptr, x = read("X"),
      dims = c(length(y), length(indptr) - 1), index1 = FALSE
    )
  }
  list(folder = folder, X = X, y = y, alphas = read("alphas"))
}

solve_with <- function(peer, problem, l1_ratio, tol) {
  name <- strsplit(peer, ":")[[1]]
  family <- switch(if (length(name) > 1) name[2] else "gaussian",
    binary = "binomial", gamma = Gamma("log"), tweedie = statmod::tweedie(1.5, 0),
    gaussian = "gaussian", name[2]
  )
  if (name[1] == "cv.glmnet") {
    cv.glmnet(problem$X, problem$y, family = family, nfolds = 5, standardize = FALSE)
    return(NULL)
  }
  control <- list()
  if (tol != "default") control <- list(thresh = as.numeric(tol), maxit = 1e9)
  beta <- glmnet(
    problem$X, problem$y, family = family, alpha = l1_ratio, lambda = problem$alphas,
    standardize = FALSE, control = control
  )$beta
  if (is.list(beta)) do.call(rbind, beta) else beta
}

best_time <- function(call, budget) {
  times <- numeric()
  while (length(times) < MAX_CALLS && sum(times) < budget) {
    start <- as.numeric(Sys.time())
    coefs <- call()
    times <- c(times, as.numeric(Sys.time()) - start)
  }
  list(seconds = min(times), coefs = coefs)
}

answer <- function(peer, problem, l1_ratio, tol, budget, cap) {
  call <- function() solve_with(peer, problem, l1_ratio, tol)
  child <- parallel::mcparallel(best_time(call, budget))
  result <- parallel::mccollect(child, wait = FALSE, timeout = cap)[[1]]
  if (is.null(result)) {
    tools::pskill(child$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(child))
    return("cut off")
  }
  if (inherits(result, "try-error")) {
    message(result)
    return("failed")
  }
  if (!is.null(result$coefs)) {
    writeBin(as.vector(result$coefs), file.path(problem$folder, "coefs"))
  }
  result$seconds
}

# Load glmnet's functions and methods before the first fork.
problem <- list(folder = "", X = matrix(rnorm(200), 50), y = rnorm(50))
invisible(solve_with("cv.glmnet", problem))

cat(format(packageVersion("glmnet")), "\n", sep = "")
requests <- file("stdin", "r")
while (length(line <- readLines(requests, n = 1))) {
  field <- strsplit(line, "\t")[[1]]
  if (field[2] != problem$folder) problem <- read_problem(field[2])
  number <- suppressWarnings(as.numeric(field))
  reply <- answer(field[1], problem, number[3], field[4], number[5], number[6])
  cat(reply, "\n", sep = "")
}
