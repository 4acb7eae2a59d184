skip_if_not_installed("survival")
frame <- outcome_frame()
old <- frame[1:250, ]
new <- frame[251:400, ]
clinical <- multidiscom(
  cbind(ill, survival::Surv(days, died)) ~ a + b + arm, old,
  family = list(ill = "binary"), lambda_b = 0.01, precision = "identity"
)
estimate_of <- function(checked, measure) {
  checked$table$estimate[checked$table$measure == measure & checked$table$pattern == "all"]
}

test_that("validate takes a cohort with only some of the responses", {
  checked <- expect_silent(validate(clinical, new[c("a", "b", "arm", "ill")], weights = exp(new$a)))
  risk <- predict(clinical, new, response = "ill")
  expect_equal(estimate_of(checked, "brier"), weighted.mean((new$ill - risk)^2, exp(new$a)))
  expect_output(print(checked), "Performance for ill")

  checked <- validate(clinical, new[names(new) != "ill"], horizon = c(days = 20))
  link <- predict(clinical, new, type = "link", response = "days")[, 1]
  pairs <- survival::concordance(survival::Surv(days, died) ~ link, new, reverse = TRUE)
  expect_equal(estimate_of(checked, "concordance"), pairs$concordance)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_identical(plot(checked)$title, "Calibration: days, event by 20")
  expect_identical(plot(checked, "decision")$label, "net benefit")
})

test_that("validate takes tables, and a model of continuous responses", {
  fit <- quick_fit(d$tables)
  checked <- validate(fit, d$tables, d$y[, "v", drop = FALSE])
  expect_equal(estimate_of(checked, "rmse"), sqrt(mean(residuals(fit)[, "v"]^2)))
  expect_true(checked$apparent)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_identical(plot(checked)$label, "mean")
})

test_that("the equation gives the predictions of those who lack modalities", {
  fit <- quick_fit(modalities = d$modalities)
  found <- equation(fit, "a")
  known <- d$x[, c("a1", "a2")]
  expect_equal(cbind(1, known) %*% as.matrix(found$coefficients), predict(fit, known))
  expect_identical(rownames(equation(fit, character())$coefficients), "intercept")

  found <- equation(clinical, times = 20)
  score <- model.matrix(~ a + b + arm, new) %*% found$coefficients$days
  survival <- predict(clinical, new, type = "survival", times = 20)
  expect_equal(c(exp(-found$tables$days$baseline$H * exp(score))), c(survival), tolerance = 1e-5)
  expect_output(print(found), "EXP")
})

test_that("a report has the training rows' effects beside the validation", {
  page <- function() paste(readLines(path), collapse = "")
  path <- tempfile(fileext = ".html")
  checked <- write_report(clinical, new, path = path, horizon = 20, title = "<b>")
  expect_equal(checked$table, validate(clinical, new, horizon = 20)$table)
  expect_match(page(), "&lt;b&gt;.*Hazard ratios of days.*>Validation<")
  write_report(clinical, path = path)
  expect_match(page(), "Apparent performance")
})
