frame <- study_frame()

test_that("fitted values, residuals and weights follow the rows of y", {
  order <- order(d$y[, "v"])
  w <- runif(120)
  expected <- quick_fit(modalities = d$modalities, weights = w)
  keyed <- function(table) data.frame(key = rownames(table), table, row.names = NULL)
  fits <- list(
    quick_fit(d$tables, d$y[order, ], weights = w[order]),
    quick_fit(keyed(d$x), keyed(d$y[order, ]), d$modalities, weights = w)
  )
  for (fit in fits) {
    expect_equal(fitted(fit), predict(expected, d$x)[order, ])
    expect_equal(residuals(fit), d$y[order, ] - fitted(fit))
    expect_equal(predict(fit, interval = "prediction")$fit, fitted(fit))
    expect_equal(weights(fit), w[order])
    expect_equal(with(augment(fit), v - .fitted_v), unname(residuals(fit)[, "v"]))
    expect_equal(augment(fit)$b1, unname(d$x[order, "b1"]))
  }
  expect_equal(rownames(fitted(quick_fit(d$tables, d$y[100:11, ]))), rownames(d$y)[100:11])
})

test_that("nobs counts the rows that have an outcome", {
  y <- d$y
  y[1:10, ] <- NA
  expect_equal(nobs(quick_fit(y = y, keep_data = FALSE)), 110)
  expect_equal(glance(quick_fit(d$tables, d$y[1:100, ]))$nobs, 100)
})

test_that("subset keeps the same subjects in every table", {
  w <- runif(120)
  keep <- d$x[, "a2"] > -1
  expected <- quick_fit(d$x[keep, ], d$y[keep, ], d$modalities, weights = w[keep])
  for (subset in list(keep, unname(which(keep)), -which(!keep), rownames(d$y)[keep])) {
    for (x in list(d$x, d$tables)) {
      fit <- quick_fit(x, d$y, d$modalities, weights = w, subset = subset)
      expect_equal(fitted(fit), fitted(expected))
    }
  }
  expect_input_error(quick_fit(subset = c(TRUE, FALSE)), "subset has 2 values")
  expect_input_error(quick_fit(subset = 121), "subset must pick")
})

test_that("lambda.min and lambda.1se are the penalties that the rules take", {
  tuned <- quick_cv(random_state = 1)
  sparser <- quick_cv(random_state = 1, rule = "1se")
  expect_equal(c(tuned$lambda.min, tuned$lambda.1se), c(tuned$lambda_b, sparser$lambda_b))
  expect_equal(sparser[c("lambda.min", "lambda.1se")], tuned[c("lambda.min", "lambda.1se")])
  expect_equal(coef(tuned, s = tuned$lambda.1se), coef(sparser))
  expect_equal(tidy(tuned, s = "lambda.1se"), tidy(sparser))
  expect_equal(glance(tuned, s = "lambda.1se"), glance(sparser))
  expect_input_error(coef(tuned, s = tuned$lambda.2se), "lambda.2se is NULL")
})

test_that("several values of s have glmnet's shapes", {
  fit <- quick_fit()
  expect_equal(coef(fit, s = c(0.5, 0.1))$v[, "s=0.5"], coef(fit, s = 0.5)[, "v"])
  expect_equal(predict(fit, d$x, s = c(0.5, 0.1))[, , 2], predict(fit, d$x))
  single <- quick_fit(u ~ stage + a, frame)
  expect_equal(coef(single, s = c(big = 9, own = 0.1))[, "own"], coef(single)[, 1])
  expect_equal(dim(predict(single, frame[1, ], s = c(1, 0.5, 0.1))), c(1, 3))
})

test_that("predict takes the types of glm and glmnet", {
  fit <- quick_fit()
  expect_identical(predict(newdata = d$x, type = "response", object = fit), predict(fit, d$x))
  expect_identical(predict(fit, type = "coef", s = 0.5), coef(fit, s = 0.5))
  expect_identical(predict(fit, type = "nonzero")$u, which(coef(fit)[-1, "u"] != 0))
  expect_input_error(predict(fit, type = "odds"), "type must be one of")
  expect_input_error(predict(fit, interval = "confidence"), "biases")
})

test_that("no method ignores an unknown argument", {
  fit <- quick_fit(u ~ a + b, frame)
  methods <- c(
    coef, predict, fitted, residuals, summary, tidy, glance, augment, vcov, confint, logLik, nobs,
    terms, model.frame, weights, plot, infer, stability_selection, modality_value
  )
  for (method in methods) expect_input_error(method(fit, no_such = 1), "no_such")
})

test_that("terms, model.frame and augment are lm's", {
  formula <- u ~ stage + log(dose)
  fit <- least_squares(formula, frame, subset = a > -1, weights = w)
  reference <- lm(formula, frame, subset = a > -1, weights = w)
  expect_equal(terms(fit), terms(reference))
  expect_equal(model.frame(fit), model.frame(reference))
  expect_equal(model.matrix(fit), model.matrix(reference))
  expect_equal(augment(fit)$.resid, unname(residuals(reference)))
  new <- augment(fit, newdata = frame[1:3, ], interval = "prediction")
  expect_named(new, c(names(frame), ".fitted", ".lower", ".upper"))
  expect_equal(new$.upper, c(predict(fit, frame[1:3, ], interval = "prediction")$upr))
  expect_input_error(terms(quick_fit()), "no formula")
})

test_that("logLik is lm's, and weights count rows or have no scale", {
  fit <- least_squares(u ~ stage + a, frame)
  reference <- lm(u ~ stage + a, frame)
  for (measure in c(logLik, AIC, BIC)) expect_equal(c(measure(fit)), c(measure(reference)))
  counted <- least_squares(u ~ a, frame, weights = visits, weight_type = "frequency")
  expect_equal(BIC(counted), BIC(lm(u ~ a, frame[rep(1:240, frame$visits), ])))
  expect_equal(AIC(least_squares(u ~ stage + a, frame, weights = rep(20, 240))), AIC(fit))
})

test_that("confint and vcov have the rows of coef, and the sandwich's values", {
  fit <- least_squares(u ~ stage + smoker + poly(a, 2), frame)
  reference <- lm(u ~ stage + smoker + poly(a, 2), frame)
  expect_equal(dimnames(vcov(fit)), dimnames(vcov(reference)))
  expect_equal(dimnames(confint(fit, c(5, 2))), dimnames(confint(reference, c(5, 2))))
  expect_equal(rowMeans(confint(fit, -1)), coef(reference)[-1], tolerance = 1e-6)
  expect_equal(confint(fit, c("stage", "a")), confint(fit)[c(2:4, 6:7), ])
  expect_equal(unname(sqrt(diag(vcov(fit, complete = FALSE)))), infer(fit)$std_error)
  design <- model.matrix(reference)
  influence <- solve(crossprod(design), t(design * residuals(reference)))[-1, ]
  # The small-sample correction of the sandwich is of the order of 7 / 240.
  expect_equal(vcov(fit)[-1, -1] * 1e3, tcrossprod(influence) * 1e3, tolerance = 0.1)
  both <- quick_fit(cbind(u, v) ~ a + arm, frame)
  expect_equal(dimnames(vcov(both)), dimnames(vcov(lm(cbind(u, v) ~ a + arm, frame))))
  expect_equal(confint(both, "v:armdrug"), confint(both, 6))
  expect_input_error(confint(both, 7), "from 1 to 6")
})

test_that("every result has lm's names, and a term can be named as a whole", {
  fit <- quick_fit(u ~ stage + smoker + poly(a, 2), frame)
  names <- rownames(coef(fit))[-1]
  expect_equal(infer(fit)$predictor, names)
  expect_equal(infer(fit, predictors = c("stage3", "poly(a, 2)"))$predictor, names[c(2, 5, 6)])
  expect_contains(names, summary(fit)$coefficients$predictor)
  expect_contains(names, stability_selection(fit, n_resamples = 2)$coefficients$predictor)
  expect_false(anyNA(tidy(fit, conf.int = TRUE)$modality))
})

test_that("a joint test takes terms, and of one coefficient is infer's", {
  fit <- quick_fit(cbind(u, v) ~ stage + poly(a, 2), frame)
  expect_equal(joint_test(fit, "stage", "v"), joint_test(fit, paste0("stage", 2:4), 2))
  expect_equal(joint_test(fit, "a"), joint_test(fit, "poly(a, 2)"))
  expected <- infer(fit, predictors = "stage3")$p_value[2]
  expect_equal(joint_test(fit, "stage3", "v")$p_value, expected, tolerance = 1e-3)
})

test_that("the Methods paragraph is about this fit", {
  expect_match(methods_paragraph(quick_fit()), "120")
})

test_that("rows that share an id are a group", {
  visits <- transform(frame, subject = rep(1:60, 4))
  by_id <- quick_fit(u ~ a + b, visits, id = "subject")
  by_groups <- quick_fit(u ~ a + b, visits, groups = subject)
  by_tables <- quick_fit(visits[c("subject", "a", "b")], visits[c("subject", "u")], id = "subject")
  expect_input_error(quick_fit(visits[c("subject", "a")], visits[c("subject", "u")]), "it as id,")
  expect_equal(infer(by_id), infer(by_groups))
  expect_output(print(by_id), "240 rows")
  expect_equal(infer(by_tables), infer(by_groups))
  expect_equal(unname(fitted(by_tables)), unname(fitted(by_groups)))
  expect_gt(max(abs(infer(by_id)$std_error - infer(quick_fit(u ~ a + b, visits))$std_error)), 1e-4)
  expect_input_error(infer(by_groups, visits), "groups")
})

test_that("print says when no response is predicted better than by its mean", {
  frame$noise <- rep(c(-1, 1), each = 120) + frame$b / 10
  expect_output(print(quick_cv(noise ~ a, frame, foldid = noise > 0)), "better than its mean")
  expect_no_match(capture_output(print(quick_cv())), "better than its mean")
})
