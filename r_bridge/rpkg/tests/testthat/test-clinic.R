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
  expect_equal(validate(clinical, as.list(new))$table, validate(clinical, new)$table)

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
  expect_match(page(), "&lt;b&gt;.*Effects came from.*Hazard ratios of days.*>Validation<")
  write_report(clinical, path = path)
  expect_match(page(), "Apparent performance")
})

test_that("a curved fit's report has effects beside a validation", {
  fit <- quick_fit(I(score + 2 * a^2) ~ a + b, old, shape = "additive")
  write_report(fit, new, path = path <- tempfile(fileext = ".html"))
  expect_match(paste(readLines(path), collapse = ""), "and for curves.*Effects on")
})

test_that("nothing takes a response less its offset for the response", {
  fit <- quick_fit(score ~ a + offset(b), old)
  expect_input_error(validate(fit, new), "less its offset")
  expect_input_error(survival::concordance(fit), "less its offset")
  expect_input_error(equation(fit), "less its offset")
  expect_input_error(contrast(fit, "a", 0:1), "less its offset")
})

test_that("an equation says how its terms and its exposure are computed", {
  fit <- multidiscom(+died ~ scale(a) + b + offset(log(days / 7)), old, family = poisson)
  found <- equation(fit)
  expect_output(print(found), "EXP\\(score\\) \\* \\(days/7\\).*scale\\(a\\) = .*center")
  score <- cbind(1, eval(str2lang(found$terms), new), new$b) %*% found$coefficients[[1]]
  expect_equal(c(exp(score)) * new$days / 7, c(predict(fit, new)))
  expected <- "grade.Q = 0.408248290464 for low, -0.816496580928 for mid, 0.408248290464 for high"
  expect_output(print(equation(quick_fit(score ~ grade, old))), expected, fixed = TRUE)
})

test_that("a report takes a survey's strata, whose units are numbered afresh", {
  set.seed(1)
  d <- data.frame(a = rnorm(240), b = rnorm(240), y = rnorm(240))
  fit <- multidiscom(y ~ a + b, d, lambda_b = 0.01)
  path <- tempfile(fileext = ".html")
  write_report(fit, path = path, groups = rep(1:2, 120), strata = rep(1:12, each = 20))
  expect_match(readLines(path, encoding = "UTF-8"), "stratified survey", all = FALSE)
})
