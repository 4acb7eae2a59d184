test_that("without a penalty the fit is lm's, with weights too", {
  y <- d$y[-3, ]
  x <- d$complete[-3, ]
  w <- seq(0.5, 2, length.out = nrow(x))
  fit <- least_squares(x, y, weights = w)
  reference <- lm(y ~ ., as.data.frame(x), weights = w)
  expect_equal(coef(fit), coef(reference), tolerance = 1e-8)
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-8)
  expect_equal(residuals(fit), residuals(reference), tolerance = 1e-8)
  expect_equal(nobs(fit), nrow(x))
})

test_that("a fit is a plain list with names kept", {
  fit <- quick_cv(modalities = d$modalities)
  is_plain <- function(part) !is.environment(part) && typeof(part) != "externalptr"
  expect_true(all(rapply(unclass(fit), is_plain, how = "unlist")))
  expect_equal(dimnames(coef(fit)), list(c("(Intercept)", colnames(d$x)), c("u", "v")))
  expect_equal(dimnames(fit$precision), list(c("u", "v"), c("u", "v")))
  expect_equal(dimnames(predict(fit, d$x)), dimnames(d$y))
  expect_equal(fit$cv_results$lambda_b[fit$best_index], fit$lambda_b)
  expect_equal(fit$patterns$n, c(60L, 30L, 30L))
})

test_that("modalities may be names, positions from 1, masks or labels", {
  fit <- function(blocks) quick_fit(modalities = blocks, covariance_weights = c(0.9, 0.5, 1))
  expected <- coef(fit(d$modalities))
  expect_equal(coef(fit(list(1:2, c(3, 4), 1:6 > 4))), expected)
  expect_equal(coef(fit(c(1, 1, 2, 2, 3, 3))), expected)
  expect_equal(coef(fit(c(c1 = "c", a1 = "a", b1 = "b", b2 = "b", a2 = "a", c2 = "c"))), expected)
  expect_gt(max(abs(coef(fit(list(1, 2:6))) - expected)), 1e-3)
  expect_input_error(fit(list(a = 0:1, b = 2:5)), "from 1 to 6")
})

test_that("an average and a shift for an absent modality reach R", {
  set.seed(1)
  x <- matrix(rnorm(400 * 40), 400, dimnames = list(NULL, paste0("x", 1:40)))
  lacks <- seq_len(400) <= 150
  y <- drop(x %*% rnorm(40, sd = 0.1)) - 0.55 * lacks + rnorm(400)
  x[lacks, 31:40] <- NA
  blocks <- list(a = 1:30, b = 31:40)
  fit <- cv.multidiscom(x, y, blocks)
  expect_lt(fit$absence["b", 1], -0.3)
  expect_output(print(fit), "It averages: .*Lacking a modality")
  sparse <- cv.multidiscom(x, y, blocks, ridge = 0, presence = FALSE)
  expect_true(all(sparse$absence == 0) && any(coef(sparse) == 0))
  expect_true(all(coef(fit, s = 100)[-1] == 0))
})

test_that("one predictor and one response keep their shapes", {
  fit <- quick_fit(d$x[, 1], d$y[, 2])
  expect_equal(dim(coef(fit)), c(2, 1))
  expect_equal(dim(predict(fit, c(0.1, 0.2, NA))), c(3, 1))
  expect_equal(dim(predict(quick_fit(), d$x[4, ])), c(1, 2))
})

test_that("set.seed governs the folds, and foldid replaces them", {
  scores <- function(seed, ...) {
    set.seed(seed)
    quick_cv(...)$cv_results$score
  }
  expect_identical(scores(1), scores(1))
  expect_false(identical(scores(1), scores(2)))
  foldid <- rep(1:3, 40)
  expect_identical(scores(1, foldid = foldid), scores(2, foldid = letters[foldid]))
  expect_false(identical(scores(1, nfolds = 3), scores(1)))
  expect_input_error(quick_cv(foldid = 1:3), "foldid has 3 values")
  expect_input_error(quick_cv(foldid = rep(1, 120)), "at least two folds")
})

test_that("a validation set replaces the folds", {
  tune <- function(x_val) quick_cv(d$x[1:80, ], d$y[1:80, ], x_val = x_val, y_val = d$y[81:120, ])
  expect_identical(tune(d$x[81:120, ])$cv_results, tune(d$x[81:120, 6:1])$cv_results)
})

test_that("s moves along the path, and is never ignored", {
  expect_equal(coef(quick_fit(), s = 0.1), coef(quick_fit()))
  expect_true(all(coef(quick_fit(), s = 100)[-1, ] == 0))
  sparser <- quick_cv(random_state = 1, rule = "1se")
  tuned <- quick_cv(random_state = 1)
  expect_gt(sparser$lambda_b, tuned$lambda_b)
  expect_equal(coef(tuned, s = "lambda.1se"), coef(sparser))
  expect_equal(predict(sparser, d$x, s = "lambda.min"), predict(tuned, d$x))
  expect_input_error(coef(quick_fit(), s = "lambda.1se"), "tuned fit")
  expect_input_error(predict(tuned, new_x = d$x), "new_x")
})

test_that("penalty factors follow R's layout", {
  factors <- matrix(1, 6, 2)
  factors[1, 2] <- 1e6
  separate <- function(...) coef(quick_fit(precision = "identity", ...))
  expect_equal(separate(penalty.factor = factors)["a1", ] == 0, c(u = FALSE, v = TRUE))
  named <- `dimnames<-`(factors, list(colnames(d$x), c("u", "v")))
  expect_equal(separate(penalty_factor = named[6:1, 2:1]), separate(penalty_factor = factors))
  by_modality <- quick_fit(modalities = d$modalities, penalty_factor = c(c = 1, a = 1e6, b = 1))
  expect_equal(unname(rowSums(coef(by_modality) != 0)[c("a1", "b1")] > 0), c(FALSE, TRUE))
})

test_that("Python's errors and warnings become classed conditions", {
  x <- d$x
  x[7, 2] <- Inf
  error <- expect_input_error(quick_fit(unname(x), unname(d$y)), "'V2', row 7")
  expect_no_match(conditionMessage(error), "Traceback|py_last_error")
  expect_input_error(quick_fit(moment = "huber"), "Unknown arguments: 'moment'")
  expect_warning(quick_fit(cbind(d$x, flat = 1)), "flat", class = "multidiscom_data_warning")
  expect_warning(fit <- quick_fit(max_iter = 1), class = "multidiscom_convergence_warning")
  expect_output(print(fit), "did NOT converge")
})

test_that("print, summary, tidy and glance describe the fit", {
  fit <- quick_cv(modalities = d$modalities)
  expect_output(print(fit), "120 subjects; 6 predictors in 3 modalities")
  expect_output(print(summary(fit)), "Missing patterns")
  expect_equal(summary(fit)$responses$heldout_r2, unname(fit$heldout_r2))
  tidied <- tidy(fit)
  expect_equal(tidied$estimate, coef(fit)[cbind(tidied$term, tidied$response)])
  expect_equal(tidied$modality[tidied$term == "b1"][1], "b")
  expect_equal(nrow(tidy(fit, return_zeros = TRUE)), 14)
  expect_equal(glance(fit)$nonzero, nrow(summary(fit)$coefficients))
  expect_equal(glance(fit)$edges, nrow(summary(fit)$network))
})
