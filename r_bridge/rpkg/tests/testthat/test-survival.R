skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
strata <- survival::strata
frame <- outcome_frame()
frame$status <- factor(frame$died * (1 + (frame$kind == 1)), 0:2, c("none", "p", "q"))
new <- frame[1:60, ]

test_that("survfit and concordance are about those of coxph", {
  formula <- Surv(days, died) ~ a + b
  fit <- multidiscom(formula, frame, lambda_b = 0)
  oracle <- survival::coxph(formula, frame, model = TRUE)
  curves <- lapply(list(fit, oracle), survival::survfit, newdata = new[1:3, ])
  at <- lapply(curves, summary, times = c(10, 30))
  expect_equal(at[[1]]$surv, at[[2]]$surv, tolerance = 0.03)
  expect_equal(at[[1]]$n.risk, at[[2]]$n.risk)
  expect_output(print(curves[[1]][2]), "median")
  exact <- summary(survival::survfit(fit, new[1, ], times = c(10, 30)), times = 30)$surv
  expect_equal(exact, c(predict(fit, new[1, ], type = "survival", times = 30)))
  expected <- survival::concordance(oracle, newdata = new)$concordance
  expect_equal(survival::concordance(fit, new)$concordance, expected, tolerance = 0.005)
})

test_that("concordance takes weights, strata, causes and other families", {
  fit <- multidiscom(Surv(days, status) ~ a + b + strata(arm), frame, weights = exp(a / 3))
  link <- predict(fit, type = "link")[, "days[q]"]
  expected <- survival::concordance(
    Surv(days, status == "q") ~ link + strata(arm), frame,
    weights = exp(a / 3), reverse = TRUE
  )
  parts <- c("concordance", "var")
  expect_equal(survival::concordance(fit, cause = "q")[parts], expected[parts])
  expect_input_error(survival::concordance(fit), "cause must be one of")
  fit <- multidiscom(ill ~ a + b, frame, family = "binomial")
  expect_equal(survival::concordance(fit, new)$concordance, validate(fit, new)$table$estimate[1])
  expect_equal(predictRisk.multidiscom(fit, new), c(predict(fit, new)))
})

test_that("predictRisk gives the incidence", {
  fit <- multidiscom(Surv(days, died) ~ a + b, frame)
  risks <- 1 - unname(predict(fit, new, type = "survival", times = c(5, 20)))
  expect_equal(predictRisk.multidiscom(fit, new, c(5, 20), cause = 1), risks)
  fit <- multidiscom(Surv(days, status) ~ a + b, frame)
  risks <- unname(predict(fit, new, type = "incidence", times = 20, cause = "q"))
  expect_equal(predictRisk.multidiscom(fit, new, 20, cause = "q"), risks)
})

test_that("figures take xlab, main and col, and forget them", {
  fit <- quick_cv(modalities = d$modalities)
  timed <- multidiscom(Surv(days, died) ~ a + b, frame)
  drawn <- function(...) {
    grDevices::pdf(path <- tempfile(), compress = FALSE, useKerning = FALSE)
    plot(...)
    grDevices::dev.off()
    page <- readLines(path, warn = FALSE)
    marks <- c("(XLAB)", "(MAIN)", "1.000 0.000 1.000")
    vapply(marks, \(mark) any(grepl(mark, page, fixed = TRUE, useBytes = TRUE)), NA)
  }
  figures <- c(
    lapply(c("tuning", "path", "coefficients", "network", "patterns", "forest"), \(t) list(fit, t)),
    list(list(timed, "survival"), list(timed, "calibration"), list(validate(timed, new)))
  )
  for (figure in figures) {
    expect_true(all(do.call(drawn, c(figure, xlab = "XLAB", main = "MAIN", col = "magenta"))))
  }
  expect_false(any(drawn(fit)))
})

test_that("messages name R's arguments, and the equivalents of glmnet's", {
  expect_input_error(cv.multidiscom(d$x, d$y, alpha = 1), "glmnet's alpha, use ridge")
  expect_input_error(cv.multidiscom(d$x, d$y, lambda = 1), "use lambdas_b")
  expect_input_error(cv.multidiscom(d$x, d$y, type.measure = "auc"), "type.measure.*criterion")
  expect_input_error(multidiscom(d$x, d$y, lambda = 1), "lambda_b")
  expect_input_error(predict(quick_fit(), cbind(z = 1)), "^x lacks")
  expect_input_error(quick_fit(famly = 1), ", family, ")
})
