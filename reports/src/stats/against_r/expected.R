# Prints expected.json: inputs for every statistic, and what R computes from them.
#
#     apt-get install r-base-core r-cran-jsonlite r-cran-survival
#     cd reports/src/stats/against_r && Rscript expected.R > expected.json
#
# Where R has no result, the file has null, and the test says what wafp gives in its place.

library(survival)
set.seed(1)

# Counts of defects have many ties, and times have none.
counts <- function(n, mean) rpois(n, mean)
times <- function(n, mean) round(rexp(n, 1 / mean), 4)

describe <- function(x) list(
  x = I(x), mean = mean(x), sd = sd(x), quartiles = quantile(x, 1:3 / 4, names = FALSE),
  ranks = I(rank(x)),
  interval = tryCatch(as.vector(t.test(x)$conf.int), error = function(e) NA)
)

mann_whitney <- function(a, b) {
  # R warns whenever ties make it use the normal approximation.
  test <- suppressWarnings(wilcox.test(a, b))
  list(a = I(a), b = I(b), a12 = unname(test$statistic) / (length(a) * length(b)), p = test$p.value)
}

# Holm's adjustment over all pairs of some samples: as R does it, and with 1 for a missing p.
holm <- function(...) {
  samples <- list(...)
  p <- combn(samples, 2, function(pair) mann_whitney(pair[[1]], pair[[2]])$p)
  list(
    samples = samples, adjusted = p.adjust(p, "holm"),
    adjusted_with_ones = p.adjust(replace(p, is.na(p), 1), "holm")
  )
}

# Noether's formula, before it is raised to the fewest runs that could be significant.
runs_needed <- function(a, b, tests) {
  ties <- table(c(a, b))
  n <- sum(ties)
  untied <- 1 - sum(ties^3 - ties) / (n^3 - n)
  effect <- mann_whitney(a, b)$a12 - 0.5
  runs <- (qnorm(1 - 0.025 / tests) + qnorm(0.8))^2 * untied / (6 * effect^2)
  list(a = a, b = b, tests = tests, runs = ceiling(runs))
}

# A row for each target, and a column for each fuzzer.
friedman <- function(means) {
  test <- friedman.test(means)
  list(means = means, statistic = unname(test$statistic), p = test$p.value)
}

nemenyi <- function(distance, fuzzers, targets) {
  scale <- sqrt(12 * targets / (fuzzers * (fuzzers + 1)))
  p <- function(d) ptukey(d * scale, fuzzers, Inf, lower.tail = FALSE)
  # qtukey promises only four digits.
  critical <- uniroot(function(d) p(d) - 0.05, c(0, 10 * fuzzers), tol = 1e-12)$root
  list(
    distance = distance, fuzzers = fuzzers, targets = targets, p = p(distance),
    critical_difference = critical
  )
}

# `a` and `b` are each the number of hits and the number of runs.
proportions <- function(a, b) list(
  a = a, b = b,
  interval_of_a = as.vector(suppressWarnings(prop.test(a[1], a[2], correct = FALSE))$conf.int),
  fisher_p = fisher.test(cbind(c(a[1], b[1]), c(a[2] - a[1], b[2] - b[1])))$p.value
)

# A negative time stands for a run that ended then without the defect.
search <- function(a, b, horizon) {
  observed <- function(x) Surv(abs(x), x > 0)
  fit <- summary(survfit(observed(a) ~ 1), rmean = horizon)$table
  group <- rep(1:2, c(length(a), length(b)))
  has_finds <- any(c(a, b) > 0)
  list(
    a = I(a), b = I(b), horizon = horizon,
    median_of_a = fit[["median"]], restricted_mean_of_a = fit[["rmean"]],
    log_rank_p = if (has_finds) survdiff(observed(c(a, b)) ~ group)$pvalue else NA
  )
}
within_budget <- function(x, budget) ifelse(x < budget, x, -budget)

expected <- list(
  descriptions = list(
    describe(3), describe(c(2, 2, 2)), describe(c(1, 5)), describe(c(0, 1, 7)),
    describe(c(9, 1, 4, 2)), describe(counts(10, 3)), describe(times(31, 60))
  ),
  mann_whitney = list(
    mann_whitney(1, 2), mann_whitney(c(0, 0, 0), c(1, 1, 1)), mann_whitney(c(2, 2), c(2, 2, 2)),
    mann_whitney(c(1, 4), c(2, 3)), mann_whitney(times(5, 10), times(8, 30)),
    mann_whitney(counts(10, 3), counts(10, 5)), mann_whitney(counts(30, 1), counts(25, 1)),
    # The test is exact up to 49 values.
    mann_whitney(0:48, 49:97), mann_whitney(0:49, 50:99),
    mann_whitney(times(49, 10), times(49, 15)), mann_whitney(times(50, 10), times(4, 15))
  ),
  holm = list(
    holm(counts(10, 2), counts(10, 3), counts(10, 6), counts(10, 9)),
    holm(rep(0, 6), rep(0, 6), 1:6)
  ),
  runs_needed = list(
    runs_needed(counts(10, 3), counts(10, 4), 1), runs_needed(times(8, 10), times(8, 14), 6)
  ),
  friedman = list(
    friedman(rbind(c(1, 2, 3, 4), c(1, 1, 5, 4), c(2, 1, 7, 7))),
    friedman(matrix(times(12, 10), ncol = 2)), friedman(matrix(counts(40, 1:5), 8, byrow = TRUE)),
    friedman(matrix(1, 2, 2))
  ),
  nemenyi = list(nemenyi(0, 5, 10), nemenyi(1, 2, 4), nemenyi(1.5, 4, 7), nemenyi(1.2, 10, 110)),
  proportions = list(
    proportions(c(3, 4), c(1, 4)), proportions(c(1, 10), c(11, 14)),
    proportions(c(0, 30), c(0, 30)), proportions(c(7, 10), c(3, 10)),
    proportions(c(30, 30), c(21, 30))
  ),
  searches = list(
    search(c(1, 2, 2, -5), c(2, 4, -6, -6), 6), search(c(1, 2, 4, 9), c(3, -9), 10),
    search(c(-1, 2, 4, -6), c(1, 1), 10), search(c(1, -5, -5), c(2, 3), 5),
    search(c(1, 2, -5, -5), c(-5, -5), 5), search(c(-1, -3), c(-2, -3), 3),
    search(within_budget(times(20, 30), 60), within_budget(times(20, 90), 60), 60)
  )
)

# One case on each line, so that a change is easy to see.
as_json <- function(case) jsonlite::toJSON(case, auto_unbox = TRUE, digits = I(10), na = "null")
section <- function(name) {
  cases <- paste0("    ", sapply(expected[[name]], as_json), collapse = ",\n")
  sprintf('  "%s": [\n%s\n  ]', name, cases)
}
cat("{\n", paste(sapply(names(expected), section), collapse = ",\n"), "\n}\n", sep = "")
