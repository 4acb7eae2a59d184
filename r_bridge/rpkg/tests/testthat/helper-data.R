# Three modalities of two columns, two of them absent for a quarter of the subjects each.
example_data <- function(n = 120) {
  set.seed(1)
  ids <- sprintf("s%03d", seq_len(n))
  x <- matrix(rnorm(n * 6), n, dimnames = list(ids, c("a1", "a2", "b1", "b2", "c1", "c2")))
  y <- cbind(u = 2 + x[, 1] - x[, 3], v = x[, 1] + x[, 5]) + rnorm(n) + rnorm(2 * n, sd = 0.5)
  complete <- x
  x[seq_len(n) %% 4 == 1, 3:4] <- NA
  x[seq_len(n) %% 4 == 2, 5:6] <- NA
  y[3, 1] <- NA
  modalities <- list(a = c("a1", "a2"), b = c("b1", "b2"), c = c("c1", "c2"))
  tables <- lapply(modalities, function(columns) as.data.frame(stats::na.omit(x[, columns])))
  list(x = x, y = y, complete = complete, modalities = modalities, tables = tables)
}

d <- example_data()

quick_fit <- function(x = d$x, y = d$y, ...) {
  multidiscom(x, y, ..., lambda_b = 0.1, lambda_c = 0.05, tol = 1e-10)
}

quick_cv <- function(x = d$x, y = d$y, ...) {
  cv.multidiscom(
    x, y, ...,
    moments = "pairwise", penalty = "l1", ridge = 0, lambdas_b = 12, lambdas_c = 2
  )
}

least_squares <- function(x, ...) {
  multidiscom(x, ..., lambda_b = 0, precision = "identity", tol = 1e-12)
}

expect_input_error <- function(call, pattern) {
  testthat::expect_error(call, pattern, class = "multidiscom_input_error")
}

# Complete simulated rows with a variable of each kind that a formula may meet.
study_frame <- function(n = 240) {
  set.seed(2)
  draw <- function(values) sample(values, n, replace = TRUE)
  frame <- data.frame(
    a = rnorm(n), b = rnorm(n), dose = rexp(n) + 0.5, visits = draw(1:4), w = runif(n) + 0.2,
    stage = factor(draw(1:4)), arm = factor(draw(c("drug", "placebo")), c("placebo", "drug")),
    grade = ordered(draw(c("low", "mid", "high")), c("low", "mid", "high")),
    site = draw(c("Oslo", "bern", "New York")), smoker = draw(c(TRUE, FALSE)),
    seen = as.Date("2020-01-01") + draw(1:900), `body mass` = rnorm(n, 25),
    check.names = FALSE
  )
  frame$u <- frame$a * (1 + 0.3 * as.integer(frame$stage)) + frame$smoker + rnorm(n)
  frame$v <- frame$b + as.integer(frame$grade) + rnorm(n)
  frame
}

# Complete simulated rows with a response of each family.
outcome_frame <- function(n = 400) {
  set.seed(3)
  frame <- data.frame(a = rnorm(n), b = rnorm(n), arm = factor(sample(c("p", "q", "r"), n, TRUE)))
  latent <- function(mean) mean + rnorm(n)
  frame$score <- latent(2 + frame$a)
  frame$ill <- latent(0.3 + frame$a - 0.5 * frame$b) > 0
  frame$reply <- factor(ifelse(latent(frame$b) > 0, "no", "yes"), c("yes", "no"))
  grades <- c("low", "mid", "high")
  frame$grade <- cut(latent(frame$a), c(-Inf, -0.5, 0.7, Inf), grades, ordered_result = TRUE)
  frame$kind <- factor(max.col(cbind(latent(0), latent(frame$a), latent(frame$b))), 3:1)
  time <- exp(latent(3 + 0.7 * frame$b))
  end <- rexp(n, 1 / 80)
  transform(frame, days = pmin(time, end), died = time <= end)
}
