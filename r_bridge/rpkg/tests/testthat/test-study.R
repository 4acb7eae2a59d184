test_that("diagnose counts pairs and finds a range with no modality", {
  x <- d$complete
  x[x[, "a1"] > 0, c("b1", "b2")] <- NA
  diagnosis <- diagnose(x, d$y, d$modalities)
  expect_equal(diagnosis$pair_counts["a", "b"], sum(x[, "a1"] <= 0))
  expect_match(diagnosis$warnings, "Nobody with a1", all = FALSE)
  expect_output(print(diagnosis), "Nobody with a1")
  expect_identical(diagnose(d$complete, d$y)$warnings, character())
})

test_that("simulate_data counts from 1 and follows set.seed", {
  draw <- function() simulate_data(modality_sizes = c(2, 3), patterns = list(1:2, 2), noise = 1e-12)
  set.seed(1)
  data <- draw()
  expect_equal(data$modalities, c(1, 1, 2, 2, 2))
  expect_equal(colMeans(is.na(data$x)), c(0.5, 0.5, 0, 0, 0))
  expect_equal(data$x_test %*% data$coef, data$y_test, tolerance = 1e-5)
  expect_false(identical(draw(), data))
  set.seed(1)
  expect_identical(draw(), data)
  expect_input_error(simulate_data(patterns = list(0:1)), "from 1")
})

test_that("compare reports a method that cannot run, and goes on", {
  x <- d$x
  x[stats::complete.cases(x), 1:2] <- NA
  result <- compare(x, d$y, d$modalities, c("Multi-DISCOM", "Lasso"), nfolds = 2, n_repeats = 1)
  expect_named(result$failures, "Lasso")
  expect_equal(result$summary$response, c("u", "v"))
  expect_equal(result$summary$r2, as.vector(tapply(result$scores$r2, result$scores$response, mean)))
  expect_output(print(result), "Lasso could not run")
})

test_that("the study gives its results beside the published ones", {
  study <- run_study(3, replicates = 2, methods = "Lasso")
  expect_equal(study$results$replicate, 1:2)
  expect_equal(study$summary$error, mean(study$results$error))
  expect_gt(study$summary$published_error, 0)
  expect_output(print(study), "Table 5")
})

test_that("diagnose takes groups and codes, and counts the ids that match", {
  coded <- lapply(d$tables, function(table) replace(table, table > 1.5, -999))
  blank <- lapply(d$tables, function(table) replace(table, table > 1.5, NA))
  diagnosis <- diagnose(coded, d$y[1:100, ], missing = -999)
  expect_equal(diagnosis, diagnose(blank, d$y[1:100, ]))
  expect_equal(diagnosis$id_matches$ids, c(120, 90, 90, 100))
  expect_equal(diagnose(d$x, d$y, groups = rep(1:40, 3))$n_groups, 40)
})
