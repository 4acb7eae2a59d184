skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
strata <- survival::strata
frame <- outcome_frame()
frame <- within(frame, {
  years <- runif(400, 0.5, 3)
  falls <- rnbinom(400, mu = years * exp(0.5 * a), size = 2)
  start <- days * runif(400) * rbinom(400, 1, 0.5)
  how <- factor(died * (1 + (a + rnorm(400) > 0)), 0:2, c("alive", "relapse", "death"))
  sex <- rep(c("f", "m"), 200)
})
x <- frame[c("a", "b")]

expect_cox <- function(fit, oracle) {
  errors <- sqrt(diag(vcov(oracle)))
  expect_lt(max(abs(c(coef(fit)[-1, ]) - coef(oracle)) / errors), 0.1)
}

test_that("poisson with an offset is glm's, however the offset is given", {
  formula <- falls ~ a + b + offset(log(years))
  oracle <- glm(formula, poisson, frame, epsilon = 1e-12)
  fit <- least_squares(formula, frame, family = poisson)
  new <- transform(frame[1:5, c("a", "b")], years = 1:5)
  expected <- unname(predict(oracle, new, type = "response"))
  expect_equal(coef(fit)[, 1], coef(oracle), tolerance = 1e-4)
  expect_equal(predict(fit, new, type = "link")[, 1], predict(oracle, new), tolerance = 1e-4)
  expect_equal(fitted(fit)[, 1], fitted(oracle), tolerance = 1e-4)
  expect_equal(residuals(fit)[, 1], residuals(oracle, "response"), tolerance = 1e-4)
  expect_equal(AIC(fit), AIC(oracle), tolerance = 1e-6)
  others <- list(
    fit, load_multidiscom(save_multidiscom(fit, tempfile())),
    multidiscom(falls ~ a + b, frame, family = "poisson", offset = log(years), lambda_b = 0),
    least_squares(cbind(falls, years) ~ a + b, frame, family = event_count("years", 0))
  )
  for (other in others) expect_equal(c(predict(other, new)), expected, tolerance = 1e-3)
  as_glmnet <- least_squares(x, frame$falls, family = "poisson", offset = log(frame$years))
  expect_equal(c(predict(as_glmnet, new[1:2], newoffset = log(1:5))), expected, tolerance = 1e-4)
  expect_input_error(predict(as_glmnet, x), "newoffset")
  expect_input_error(predict(fit, x), "years")
  expect_input_error(save_multidiscom(as_glmnet, tempfile()), "offset")
})

test_that("a count has the negative binomial's likelihood", {
  fit <- least_squares(falls ~ a + offset(log(years)), frame, family = "count")
  loss <- function(p) {
    with(frame, -sum(dnbinom(falls, exp(p[3]), mu = years * exp(p[1] + p[2] * a), log = TRUE)))
  }
  best <- optim(numeric(3), loss, method = "BFGS", control = list(reltol = 1e-12))
  expect_equal(c(coef(fit)), best$par[1:2], tolerance = 1e-3)
  expect_equal(AIC(fit), 2 * best$value + 6, tolerance = 1e-6)
  expect_output(print(fit), sprintf("estimated at %.3g", exp(-best$par[3])))
})

test_that("strata, entry and causes are coxph's", {
  formulas <- c(
    Surv(days, died) ~ a + b + strata(arm), Surv(start, days, died) ~ a + b,
    Surv(start, days, died) ~ a + strata(arm, sex)
  )
  for (each in formulas) expect_cox(least_squares(each, frame), survival::coxph(each, frame))
  formula <- Surv(start, days, how) ~ a + b
  fit <- least_squares(formula, frame)
  expect_equal(colnames(coef(fit)), c("days[relapse]", "days[death]"))
  expect_cox(fit, survival::coxph(formula, frame, id = seq_len(400)))
  both <- quick_fit(cbind(score, Surv(start, days, how)) ~ a + strata(sex), frame, subset = b > -1)
  expect_equal(nobs(both), sum(frame$b > -1))
  expect_equal(infer(both, subset(frame, b > -1))$estimate, infer(both)$estimate)
})

test_that("a curve is its stratum's, and strata survive update and a model file", {
  frame$days <- frame$days * ifelse(frame$arm == "q", 3, 1)
  formula <- Surv(days, died) ~ b + strata(arm)
  fit <- multidiscom(formula, frame, lambda_b = 0)
  new <- data.frame(b = 0, arm = c("p", "q"))
  expected <- summary(survival::survfit(survival::coxph(formula, frame), new), times = 30)$surv
  curve <- function(fit, ...) c(predict(fit, ..., type = "survival", times = 30))
  expect_equal(curve(fit, new), expected, tolerance = 0.05)
  expect_equal(curve(load_multidiscom(save_multidiscom(fit, tempfile())), new), curve(fit, new))
  expect_equal(curve(fit), curve(fit, frame))
  expect_warning(curve(fit, new["b"]), "averaged")
  expect_input_error(curve(fit, transform(new, arm = "z")), "never saw")
  expect_equal(curve(update(fit, . ~ .), new), curve(fit, new))
  y <- with(frame, structure(Surv(days, died), strata = arm, class = c("stratifySurv", "Surv")))
  expect_equal(c(coef(multidiscom(frame["b"], y, lambda_b = 0))), c(coef(fit)))
})

test_that("incidence is survfit's, and a median that is not reached is NA", {
  fit <- quick_fit(Surv(days, how) ~ a + b, frame)
  oracle <- survival::survfit(Surv(days, how) ~ 1, frame)
  risk <- predict(fit, type = "incidence", times = 30, cause = "death")
  expect_equal(mean(risk), summary(oracle, times = 30)$pstate[[3]], tolerance = 0.05)
  expect_input_error(predict(fit, type = "incidence", times = 30), "cause must be")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  late <- quick_fit(Surv(start, days, how) ~ a, frame)
  steps <- unique(subset(plot(late, "survival", cause = "death", n_curves = 1)$rows, observed))
  oracle <- survival::survfit(Surv(start, days, how) ~ 1, frame, id = seq_len(400))
  expect_equal(steps$survival, summary(oracle, times = steps$time)$pstate[, 3])
  short <- quick_fit(Surv(pmin(days, 5), died & days < 5) ~ b, frame)
  expect_true(is.na(predict(short, data.frame(b = 1))))
})

test_that("ratios are the exponentials of the responses that have them", {
  fit <- quick_fit(cbind(score, reply, Surv(days, died)) ~ a + b, frame)
  logs <- tidy(fit, conf.int = TRUE)
  ratios <- tidy(fit, conf.int = TRUE, exponentiate = TRUE)
  own <- logs$response != "score"
  expect_equal(ratios$conf.low, ifelse(own, exp(logs$conf.low), logs$conf.low))
  expect_setequal(ratios$scale[own], c("odds ratio", "hazard ratio"))
  expect_output(print(summary(fit, effects = infer(fit))), "Hazard ratios of days.*PH p")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  rows <- plot(infer(fit))$rows
  expect_length(unique(rows$axis), 3)
  expect_equal(sort(rows$estimate), sort(ratios$estimate))
  expect_input_error(tidy(quick_fit(score ~ a, frame), exponentiate = TRUE), "No response")
})

test_that("what has no such model is refused", {
  fit <- function(formula, ...) quick_fit(formula, frame, ...)
  expect_input_error(fit(score ~ a + strata(arm)), "for a Surv")
  expect_input_error(fit(Surv(days, died) ~ a + offset(b)), "offset")
  mixed <- list(falls = "count")
  expect_input_error(fit(cbind(falls, score) ~ a + offset(b), family = mixed), "all counts")
  expect_input_error(quick_fit(x, frame$score, offset = frame$b), "only counts")
  expect_input_error(fit(Surv(days, died) ~ a + tt(b)), "Time-varying")
  heart <- survival::heart
  varying <- Surv(start, stop, event) ~ age + transplant
  expect_input_error(multidiscom(varying, heart), "Time-varying.*'transplant'")
  expect_input_error(multidiscom(varying, heart[order(-heart$start), ], id = "id"), "Time-varying")
  expect_s3_class(multidiscom(Surv(start, stop, event) ~ age, heart, id = "id"), "multidiscom")
  expect_s3_class(multidiscom(Surv(start, days, died) ~ a, frame, groups = arm), "multidiscom")
})
