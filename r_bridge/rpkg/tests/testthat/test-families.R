skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
frame <- outcome_frame()
x <- frame[c("a", "b", "arm")]
design <- model.matrix(~ a + b + arm, frame)
mixed <- quick_fit(cbind(score, ill, reply, grade, kind, Surv(days, died)) ~ a + b + arm, frame,
  family = list(ill = "binary")
)

test_that("a binary response without a penalty is glm's, with either link", {
  cases <- list(logit = ill ~ a + b + arm, probit = reply ~ a + b + arm)
  for (link in names(cases)) {
    formula <- cases[[link]]
    fit <- least_squares(formula, frame, family = binomial(link))
    oracle <- glm(formula, binomial(link), frame, epsilon = 1e-12)
    expect_equal(coef(fit)[, 1], coef(oracle), tolerance = 1e-4)
    expect_equal(predict(fit, frame, type = "link")[, 1], predict(oracle), tolerance = 1e-4)
    expect_equal(fitted(fit)[, 1], fitted(oracle), tolerance = 1e-4)
    expect_equal(residuals(fit)[, 1], residuals(oracle, "response"), tolerance = 1e-4)
    expect_equal(AIC(fit), AIC(oracle), tolerance = 1e-6)
    terms <- predict(oracle, type = "terms")
    expect_equal(predict(fit, type = "terms")[, ], terms[, ], tolerance = 1e-4)
    expect_equal(attr(predict(fit, type = "terms"), "constant"), attr(terms, "constant"),
      tolerance = 1e-4
    )
    labels <- levels(factor(oracle$model[[1]]))
    expect_equal(unname(predict(fit, type = "class")[, 1]), labels[1 + (fitted(oracle) > 0.5)])
    expect_equal(colnames(predict(fit, type = "prob")), labels)
  }
})

test_that("a censored response without a penalty is survreg's tobit", {
  frame$capped <- pmin(frame$score, 2.5)
  fit <- least_squares(capped ~ a + b, frame, family = censored(upper = 2.5))
  oracle <- survival::survreg(Surv(capped, capped < 2.5) ~ a + b, frame, dist = "gaussian")
  expect_equal(coef(fit)[, 1], coef(oracle), tolerance = 1e-4)
  expect_equal(AIC(fit), AIC(oracle), tolerance = 1e-6)
})

test_that("an ordinal response's chances follow its coefficients and thresholds", {
  fit <- least_squares(grade ~ a + b + arm, frame)
  below <- plogis(outer(-drop(design %*% coef(fit)), c(-Inf, fit$thresholds$grade, Inf), `+`))
  chances <- below[, -1] - below[, -4]
  expect_equal(unname(fitted(fit)), unname(chances), tolerance = 1e-5)
  expect_equal(colnames(fitted(fit)), c("grade[low]", "grade[mid]", "grade[high]"))
  seen <- outer(as.integer(frame$grade), 1:3, `==`)
  expect_equal(unname(residuals(fit) + fitted(fit)), seen + 0)
  expect_equal(AIC(fit), -2 * sum(log(chances[seen])) + 2 * 6, tolerance = 1e-6)
})

test_that("0/1 is lm's at given penalties, and binary when tuned or a factor", {
  frame$flag <- as.numeric(frame$ill)
  for (formula in c(ill ~ a + b, flag ~ a + b)) {
    expect_equal(coef(least_squares(formula, frame))[, 1], coef(lm(formula, frame)))
  }
  tuned <- function(...) cv.multidiscom(x, frame$flag, ..., nfolds = 2, lambdas_b = 3)
  expect_equal(tuned()$families, c(y = "binary"))
  expect_equal(tuned(family = gaussian)$families, c(y = "continuous"))
  expect_equal(quick_fit(x, factor(frame$flag))$families, c(y = "binary"))
})

test_that("cbind keeps labels, order and events, and equals a data frame of responses", {
  expect_equal(mixed$families, c(
    score = "continuous", ill = "binary", reply = "binary", grade = "ordinal", kind = "classes",
    days = "survival"
  ))
  expect_equal(mixed$levels[-1], lapply(frame[c("reply", "grade", "kind")], levels))
  y <- frame[c("score", "ill", "reply", "grade", "kind")]
  y$days <- Surv(frame$days, frame$died)
  fit <- quick_fit(x, y, family = c(ill = "binary"))
  expect_equal(unname(coef(fit)), unname(coef(mixed)))
  expect_equal(unname(predict(mixed, frame, type = "link")), unname(design %*% coef(mixed)))
  expect_setequal(tidy(mixed)$response, colnames(coef(mixed)))
  wide <- augment(mixed)
  expect_equal(wide$grade, frame$grade)
  expect_equal(levels(wide$.class_kind), levels(frame$kind))
  expect_equal(wide$`.fitted_kind[2]`, unname(predict(mixed, type = "prob", response = 5)[, "2"]))
  expect_output(print(mixed), "not a log odds")
  expect_output(print(summary(mixed)), "survival")
  expect_equal(glance(mixed)$nonzero, sum(coef(mixed)[-1, ] != 0))
})

test_that("subset and na.action act on every part of a cbind", {
  frame$grade[1:5] <- NA
  frame$died[6:9] <- NA
  formula <- cbind(stage = grade, os = Surv(days, died)) ~ a + b
  fit <- quick_fit(formula, frame, subset = arm != "p", na.action = na.exclude)
  by_hand <- quick_fit(formula, na.omit(frame[frame$arm != "p", ]))
  expect_equal(coef(fit), coef(by_hand))
  expect_equal(colnames(coef(fit)), c("stage", "os"))
  expect_equal(nrow(residuals(fit)), sum(frame$arm != "p"))
  expect_equal(nobs(quick_fit(Surv(days, died) ~ a, frame)), nrow(frame) - 4)
})

test_that("every way to give a time to event is one fit", {
  fit <- quick_fit(Surv(days, died) ~ a + b + arm, frame)
  as_glmnet <- cbind(time = frame$days, status = frame$died)
  expect_no_message(cox <- quick_fit(x, as_glmnet, family = "cox"))
  others <- list(
    cox, quick_fit(x, Surv(frame$days, frame$died + 1)),
    quick_fit(x, frame[c("died", "days")], family = time_to_event("died")),
    quick_fit(Surv(event = died, time = days) ~ ., frame[c(names(x), "days", "died")])
  )
  for (other in others) expect_equal(unname(coef(other)), unname(coef(fit)))
  expect_lt(coef(fit)["b", "days"], 0)
  probit <- quick_fit(Surv(days, died) ~ a + b, frame, family = time_to_event(link = "probit"))
  expect_gt(coef(probit)["b", "days"], 0)
  median <- predict(fit, frame[1, ])[1, 1]
  expect_equal(unname(predict(fit, frame[1, ], type = "surv", times = c(0, median))[1, ]), 2:1 / 2)
  own <- diag(predict(fit, frame[1:9, ], type = "survival", times = frame$days[1:9]))
  expect_equal(unname(residuals(fit, type = "martingale")[1:9]), frame$died[1:9] + log(own))
})

test_that("diagnose reads the families as a fit does", {
  y <- data.frame(kind = frame$kind, days = Surv(frame$days, frame$died))
  expect_length(diagnose(x, y)$errors, 0)
  expect_length(diagnose(x, frame[c("days", "died")], family = time_to_event("died"))$errors, 0)
  expect_match(diagnose(x, frame[c("days", "died")])$errors, "a time and its status")
})

test_that("a model file keeps families and labels", {
  loaded <- load_multidiscom(save_multidiscom(mixed, tempfile()))
  for (type in c("response", "class", "link")) {
    expect_equal(unname(predict(loaded, x, type = type)), unname(predict(mixed, x, type = type)))
  }
  expect_equal(loaded$levels, mixed$levels)
})

test_that("what cannot be fitted or predicted is refused", {
  fit <- function(formula, ...) quick_fit(formula, frame, ...)
  expect_input_error(fit(score ~ a, family = "gamma"), "family must be one of")
  expect_input_error(fit(ill ~ a, family = binomial("cloglog")), "cloglog")
  expect_input_error(fit(score ~ a, family = list(scor = "gaussian")), "'scor'")
  expect_input_error(fit(score ~ a, family = c("gaussian", "binary")), "named by response")
  expect_input_error(fit(days ~ a, family = "survival"), "Surv\\(time, event\\)")
  expect_input_error(fit(Surv(days, died) ~ a, family = list(days = "gaussian")), "no other family")
  expect_input_error(fit(Surv(days, died, type = "left") ~ a), "left")
  expect_input_error(fit(Surv(days, died) ~ a + survival::cluster(arm)), "groups")
  expect_input_error(fit(cbind(days = score, Surv(days, died)) ~ a), "share the name 'days'")
  expect_input_error(fit(reply ~ a + offset(b)), "offset")
  expect_input_error(fit(ill ~ a + offset(b), family = "binary"), "offset")
  expect_input_error(fit(arm ~ a, family = "ordinal"), "ordered factor")
  expect_input_error(predict(mixed, type = "prob"), "one response")
  expect_input_error(predict(mixed, type = "survival"), "times")
  expect_input_error(predict(mixed, type = "class", response = "score"), "must be among")
  expect_input_error(predict(mixed, type = "link", interval = "prediction"), "intervals")
  expect_input_error(predict(fit(score ~ a), type = "class"), "binary")
})

test_that("a fit with curves is read by its terms", {
  frame$bent <- sin(2 * frame$a) + (frame$arm == "q") + rnorm(nrow(frame), sd = 0.3)
  fit <- cv.multidiscom(bent ~ a + b + arm, frame, shape = "additive", nfolds = 3)
  expect_gt(cor(predict(fit, frame, type = "terms")[, "a"], sin(2 * frame$a)), 0.95)
  terms <- predict(fit, type = "terms")
  expect_equal(rowSums(terms) + attr(terms, "constant"), fitted(fit)[, 1])
  expect_equal(tidy(fit)$kind[tidy(fit)$term == "a"], "curve")
  expect_output(print(fit), "curves")
  expect_gt(glance(fit)$heldout_r2, 0.7)
  expect_lt(AIC(fit), AIC(lm(bent ~ a + b + arm, frame)))
  for (method in c(coef, confint, vcov)) expect_input_error(method(fit), "no single coefficient")
  expect_equal(dim(predict(fit, frame[1:2, ], s = c("lambda.min", "lambda.1se"))), c(2, 2))
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_setequal(plot(fit, "curves")$rows$term, tidy(fit)$term)
  expect_equal(graphics::par("mfrow"), c(1, 1))
})

test_that("the figures of risks show the fit's chances and survfit's curve", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  whole <- plot(mixed, "calibration", "reply", bins = 1)$rows
  expect_equal(whole$observed, mean(frame$reply == "no"))
  expect_equal(whole$predicted, mean(fitted(mixed)[, "reply"]))
  expect_equal(sum(plot(mixed, "calibration", newx = frame[1:100, ])$rows$n), 100)
  steps <- subset(plot(mixed, "survival", n_curves = 1)$rows, observed)
  oracle <- survival::survfit(Surv(days, died) ~ 1, frame)
  expect_equal(steps$survival, summary(oracle, times = steps$time)$surv)
  each <- plot(mixed, "survival", newx = x[1, ])$rows
  expect_equal(each$survival, c(predict(mixed, x[1, ], type = "survival", times = each$time)))
  expect_input_error(plot(mixed, "network", newx = frame), "Only the calibration")
})

test_that("compare takes a fit, its weights and any family", {
  y <- data.frame(reply = frame$reply, os = Surv(frame$days, frame$died))
  weights <- rep_len(1:3, nrow(frame))
  fit <- quick_fit(x, y, weights = weights)
  run <- function(...) {
    compare(..., methods = "Mean-Ridge", nfolds = 2, n_repeats = 1, random_state = 1)
  }
  result <- run(fit)
  expect_equal(result$summary, run(x, y, model = fit, weights = weights)$summary)
  expect_equal(result$measures, c(reply = "log_loss", os = "concordance"))
  own <- subset(result$predictions, method == "Model" & split == 1 & level == "no")
  by_hand <- quick_fit(x[-own$row, ], y[-own$row, ], weights = weights[-own$row])
  expect_equal(own$predicted, unname(predict(by_hand, x[own$row, ])[, "reply"]), tolerance = 1e-6)
  scores <- subset(result$summary, response == "os")$concordance
  expect_equal(subset(result$differences, response == "os")$difference, scores[2] - scores[1])
  expect_equal(run(x, y)$measures, result$measures)
  expect_equal(run(x, frame$ill, family = "binary")$measures, c(y = "log_loss"))
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  held_out <- subset(result$predictions, method == "Model" & level == "no")
  expected <- weighted.mean(held_out$predicted, held_out$weight)
  expect_equal(plot(result, bins = 1)$rows$predicted, expected)
})

test_that("effects of a binary response are glm's, with sandwich errors", {
  fit <- quick_fit(reply ~ a + b + arm, frame)
  oracle <- glm(reply ~ a + b + arm, binomial, frame)
  effects <- tidy(fit, conf.int = TRUE)
  errors <- sqrt(diag(vcov(oracle)))[effects$term]
  expect_lt(max(abs(effects$estimate - coef(oracle)[effects$term]) / errors), 0.25)
  expect_lt(max(abs(log(effects$std.error / errors))), 0.15)
  expect_equal(unname(sqrt(diag(vcov(fit)))[-1]), effects$std.error)
})

test_that("intervals and covariances have a row for each cell of coef, in every family", {
  cells <- c(outer(rownames(coef(mixed)), colnames(coef(mixed)), \(j, k) paste(k, j, sep = ":")))
  effects <- infer(mixed)
  own <- paste(effects$response, effects$predictor, sep = ":")
  intervals <- confint(mixed)
  expect_equal(rownames(intervals), cells)
  expect_equal(unname(intervals[own, 2]), effects$upper)
  expect_equal(unname(sqrt(diag(vcov(mixed)))[own]), effects$std_error)
  expect_lt(joint_test(mixed, "a", "kind")$p_value, 1e-6)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_setequal(plot(mixed, "forest", "days")$rows$response, "days")
})

test_that("outcomes are checked and counted as in Python", {
  blank <- transform(frame, days = ifelse(died == 1, days, NA))
  expect_error(quick_fit(Surv(days, died) ~ a + b, blank), "has no time in 0 of the")
  expect_output(print(summary(mixed)), sprintf("%d events", sum(frame$died)))
  codes <- c("250.0", "250.00", "401.9")
  labelled <- transform(frame, kind = factor(codes[as.integer(factor(kind))]))
  expect_equal(colnames(predict(quick_fit(kind ~ a, labelled), frame, type = "prob")), codes)
  coded <- transform(frame, grade = ordered(replace(as.integer(grade), 1:12, -999)))
  expect_error(quick_fit(grade ~ a, coded), "-999")
})
