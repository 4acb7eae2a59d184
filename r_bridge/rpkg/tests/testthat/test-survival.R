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
  expect_output(print(survival::survfit(fit, new[1:2, ], times = 30)), "survival.2")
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

test_that("figures take xlab, ylab, main and col, and forget them", {
  fit <- quick_cv(modalities = d$modalities)
  timed <- multidiscom(Surv(days, died) ~ a + b, frame)
  drawn <- function(...) {
    grDevices::pdf(path <- tempfile(), compress = FALSE, useKerning = FALSE)
    plot(...)
    grDevices::dev.off()
    page <- readLines(path, warn = FALSE)
    marks <- c("(XLAB)", "(YLAB)", "(MAIN)", "1.000 0.000 1.000")
    vapply(marks, \(mark) any(grepl(mark, page, fixed = TRUE, useBytes = TRUE)), NA)
  }
  figures <- c(
    lapply(c("tuning", "path", "coefficients", "network", "patterns", "forest"), \(t) list(fit, t)),
    list(list(timed, "survival"), list(timed, "calibration"), list(validate(timed, new))),
    list(list(contrast(fit, "a1", 0:2)), list(infer(fit), type = "volcano"))
  )
  for (figure in figures) {
    look <- list(xlab = "XLAB", ylab = "YLAB", main = "MAIN", col = "magenta")
    expect_true(all(do.call(drawn, c(figure, look))))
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

test_that("a message's remedy runs in R, and its quoted names are the user's", {
  x <- data.frame(X = c(rep(-999, 5), frame$a[-(1:5)]), `Y has None` = frame$b, check.names = FALSE)
  said <- diagnose(x, frame["score"])$warnings[1]
  expect_input_error(quick_fit(x, frame["score"]), "missing = list\\('X' = c\\(-999\\)\\)")
  remedies <- regmatches(said, gregexpr("list\\(.*?\\)\\)", said))[[1]]
  expect_length(remedies, 2)
  for (remedy in remedies) fit <- quick_fit(x, frame["score"], missing = eval(str2lang(remedy)))
  expect_input_error(predict(fit, cbind(z = 1)), "^x lacks .*'X', 'Y has None'.* with NA for")
  expect_input_error(quick_fit(standardize = 3), "must be TRUE or FALSE")
  expect_output(print(summary(quick_fit(cbind(multidiscom.a = frame$a), frame$score))), "m.a ")
})

test_that("a stratum keeps its label, its numbers at risk and its follow-up", {
  cut <- transform(frame, site = 10 + (arm == "p"), end = ifelse(arm == "p", 15, Inf))
  cut <- transform(cut, died = died & days <= end, days = pmin(days, end))
  formula <- Surv(days, died) ~ a + b + strata(site)
  fit <- multidiscom(formula, cut, lambda_b = 0)
  oracle <- survival::coxph(formula, cut, model = TRUE)
  expect_equal(rownames(survival::concordance(fit)$count), c("10", "11"))
  for (site in 10:11) {
    subject <- data.frame(a = 0, b = 0, site = site)
    curves <- lapply(list(fit, oracle), survival::survfit, newdata = subject)
    last <- max(cut$days[cut$died & cut$site == site])
    counts <- lapply(curves, \(curve) summary(curve, times = c(5, last))[c("n.risk", "n.event")])
    expect_equal(counts[[1]], counts[[2]])
  }
})
