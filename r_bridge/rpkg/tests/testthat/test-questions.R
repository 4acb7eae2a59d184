test_that("a screen is separate regressions, and has a volcano plot", {
  fit <- quick_fit(covariates = "a2")
  effects <- infer(fit, adjust = "covariates")
  own <- effects[effects$predictor == "b1" & effects$response == "u", ]
  reference <- lm(u ~ b1 + a2, data.frame(d$x, d$y))
  expect_equal(c(own$estimate, own$n), c(coef(reference)[["b1"]], nobs(reference)))
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  drawn <- plot(effects, fit, type = "volcano", response = "v")$rows
  expect_setequal(drawn$predictor[1:2], c("a1", "c1"))
  expect_false("a2" %in% drawn$predictor)
})

test_that("a contrast moves a variable in all of a formula's terms", {
  frame <- data.frame(d$complete, v = d$y[, "v"], sex = c("f", "m"), old = d$complete[, "b1"] > 0)
  for (formula in c(v ~ poly(a1, 2) * sex + c1, v ~ a1 * sex + old)) {
    reference <- lm(formula, frame)
    at <- function(value) tapply(predict(reference, transform(frame, a1 = value)), frame$sex, mean)
    found <- contrast(quick_fit(formula, frame), "a1", c(0, 1.5), by = "sex")
    expect_equal(found$difference, as.vector(at(1.5) - at(0)), tolerance = 1e-6)
    expect_equal(found$subgroup, c("sex = f", "sex = m"))
  }
  fit <- quick_fit(v ~ sex + old, frame)
  plain <- unname(coef(lm(v ~ sex + old, frame)))
  expect_equal(contrast(fit, "sex", c("m", "f"))$difference, -plain[2])
  expect_equal(contrast(fit, "old")$difference, plain[3])
  expect_input_error(contrast(quick_fit(formula, frame), "sex", c("f", "x")), "among 'f', 'm'")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_equal(plot(found)$rows$x, c(0, 1.5, 0, 1.5))
  expect_equal(plot(contrast(fit, "sex", by = "old"))$rows$level, c("f", "m", "f", "m"))
})

test_that("strata give the survey's standard errors", {
  x <- d$complete[-3, ]
  y <- d$y[-3, "u"]
  stratum <- seq_along(y) %% 3
  reference <- lm(y ~ x)
  design <- model.matrix(reference)
  each <- (design %*% solve(crossprod(design)))[, 2] * residuals(reference)
  expected <- sum(tapply(each, stratum, \(own) length(own) * var(own)))
  fit <- quick_fit(x, y)
  expect_equal(infer(fit, strata = stratum)$std_error[1], sqrt(expected))
  expect_equal(vcov(fit, strata = stratum)[2, 2], expected)
  expect_equal(contrast(fit, "a1", 0:1, strata = stratum)$std_error, sqrt(expected))
})

test_that("sensitivity shifts the missing responses", {
  frame <- data.frame(d$complete, u = replace(d$y[, "u"], c(3, 10:30), NA))
  found <- sensitivity(quick_fit(u ~ a1 + b1, frame), "a1", "u", c(0, 2))
  pull <- coef(lm(is.na(u) ~ a1 + b1, frame))[["a1"]]
  expected <- coef(lm(u ~ a1 + b1, frame))[["a1"]] + c(0, 2) * pull
  expect_equal(found$estimate, expected, tolerance = 1e-3)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_equal(plot(found)$rows$estimate, found$estimate)
})

test_that("a curved fit has effects, tests and a curve", {
  frame <- data.frame(d$complete, v = 2 * d$complete[, "a1"]^2 + d$y[, "v"] / 4)
  fit <- quick_fit(v ~ a1 + c1, frame, shape = "additive")
  expect_equal(infer(fit)$predictor, c("a1", "c1"))
  expect_lt(joint_test(fit, "a1")$p_value, 0.001)
  expect_equal(contrast(fit, "a1", c(0, -1, 1))$difference, c(1.75, 2.25), tolerance = 0.15)
})

test_that("the Methods describe the inference that was run", {
  fit <- quick_fit()
  stable <- stability_selection(fit, n_resamples = 4)
  text <- methods_paragraph(fit, infer(fit), contrast(fit, "a1", 0:1), stable)
  expect_true(startsWith(text, methods_paragraph(fit)))
  expect_match(text, "over 12 tests. Predictions were averaged .* 4 random halves")
  expect_input_error(methods_paragraph(fit, 1), "takes the results")
})

test_that("a contrast takes the column inside a lone term", {
  frame <- study_frame()
  formula <- u ~ a + log(dose) + ordered(visits)
  fit <- quick_fit(formula, frame)
  slopes <- coef(lm(formula, frame))
  expect_equal(contrast(fit, "dose", c(1, 3))$difference, log(3) * slopes[["log(dose)"]])
  expect_equal(contrast(fit, "log(dose)", 0:1)$difference, slopes[["log(dose)"]])
  steps <- coef(lm(u ~ a + log(dose) + factor(visits), frame))[4:6]
  expect_equal(contrast(fit, "visits")$difference, unname(steps))
})

test_that("sensitivity takes binary and survival responses", {
  skip_if_not_installed("survival")
  frame <- outcome_frame()
  frame$ill[frame$a > 0.5 & frame$arm != "p"] <- NA
  fit <- multidiscom(ill ~ a + arm, frame, family = binomial)
  found <- sensitivity(fit, "a", "ill", c(0, -30))
  expect_equal(found$estimate[1], infer(fit)$estimate[1])
  # So large a shift makes every missing value FALSE. The imputations leave a little noise.
  worst <- glm(ill %in% TRUE ~ a + arm, binomial, frame)
  expect_lt(abs(found$estimate[2] - coef(worst)[["a"]]), found$std_error[2] / 4)

  frame$dose <- replace(exp(frame$b), frame$arm == "q" & frame$a > 0, NA)
  fit <- multidiscom(survival::Surv(days, died) ~ log(dose) + arm, frame)
  found <- sensitivity(fit, "armq", "log(dose)", 0:1)
  expect_equal(found$estimate[1], infer(fit, predictors = "armq")$estimate)
  # The dose lowers the hazard, so if that arm had more of it, the arm itself does worse.
  expect_gt(diff(found$estimate), 0.2)
})

test_that("a curved fit's screen adjusts for the covariates' curves", {
  frame <- transform(outcome_frame(), marker = a^2 + b, ill = a^2 + rnorm(400, sd = 0.7) > 1)
  screened <- function(shape) {
    fit <- multidiscom(ill ~ a + marker, frame, family = binomial, covariates = "a", shape = shape)
    infer(fit, adjust = "covariates", predictors = "marker")$p_value
  }
  expect_lt(screened("linear"), 1e-6)
  expect_gt(screened("additive"), 0.05)
})
