test_that("integer and logical NA are missing values", {
  whole <- round(3 * d$x)
  integers <- whole
  storage.mode(integers) <- "integer"
  expect_identical(coef(quick_fit(integers)), coef(quick_fit(whole)))
  expect_identical(coef(quick_fit(as.data.frame(integers))), coef(quick_fit(whole)))
  expect_identical(coef(quick_fit(d$x > 0)), coef(quick_fit((d$x > 0) + 0)))

  fit <- quick_fit(modalities = d$modalities)
  absent <- transform(as.data.frame(d$x), c1 = NA, c2 = NA)
  expect_identical(predict(fit, absent), predict(fit, transform(absent, c1 = NaN, c2 = NaN)))
  expect_identical(predict(fit, absent), predict(fit, d$x[, 1:4]))
})

test_that("new columns go by name, or by position if there are none", {
  fit <- quick_fit()
  expect_identical(predict(fit, d$x[, 6:1]), predict(fit, d$x))
  expect_identical(unname(predict(fit, unname(d$x))), unname(predict(fit, newdata = d$x)))
  expect_input_error(predict(fit, unname(d$x[, 1:5])), "5 columns, but the fit had 6")
})

test_that("tables are joined by row names or by their shared column", {
  expected <- quick_fit(modalities = d$modalities)
  shuffled <- lapply(d$tables, function(table) table[sample(nrow(table)), ])
  fit <- quick_fit(shuffled, d$y[120:1, ])
  expect_equal(coef(fit), coef(expected))
  expect_equal(residuals(fit)[rownames(d$y), ], residuals(expected))
  expect_equal(predict(fit, shuffled)[rownames(d$y), ], predict(expected, d$x))
  expect_equal(predict(fit, list(a = d$tables$a, b = d$tables$b[0, ])), predict(fit, d$tables["a"]))

  # Doubles such as 1e5 must match the same ids stored as integers.
  keyed <- function(table, type = as.double) {
    data.frame(key = type(1e5 * match(rownames(table), rownames(d$y))), table, row.names = NULL)
  }
  tables <- lapply(shuffled, keyed)
  expect_equal(coef(quick_fit(tables, keyed(d$y, as.integer))), coef(expected))
  expect_equal(coef(quick_fit(tables, keyed(d$y), id = "key")), coef(expected))
  expect_equal(coef(quick_fit(keyed(d$x), keyed(d$y[120:1, ]), d$modalities)), coef(expected))
  tables$a$key[1:2] <- 7
  expect_input_error(quick_fit(tables, keyed(d$y), id = "key"), "Duplicate ids.*'7'")
})

test_that("weights and folds stay with their subjects through a join", {
  w <- setNames(runif(120), rownames(d$y))
  foldid <- setNames(sample(3, 120, replace = TRUE), rownames(d$y))
  expected <- quick_cv(modalities = d$modalities, weights = w, foldid = foldid)$cv_results$score
  by_row <- quick_cv(d$tables, d$y[120:1, ], weights = unname(rev(w)), foldid = unname(rev(foldid)))
  by_name <- quick_cv(d$tables, d$y, weights = rev(w), foldid = rev(foldid))
  expect_equal(by_row$cv_results$score, expected)
  expect_equal(by_name$cv_results$score, expected)
})

test_that("tables cut from one data frame, or with no ids at all, line up", {
  frame <- as.data.frame(d$x, row.names = NA)
  rownames(frame) <- NULL
  expected <- coef(quick_fit(modalities = d$modalities))
  y <- `rownames<-`(d$y, NULL)
  expect_equal(coef(quick_fit(lapply(d$modalities, function(j) frame[j]), y)), expected)
  expect_equal(coef(quick_fit(lapply(d$modalities, function(j) na.omit(frame[j])), y)), expected)
})

test_that("rows that cannot be matched are refused", {
  expect_input_error(quick_fit(d$x, d$y[120:1, ]), "row names of x and y disagree")
  expect_equal(coef(quick_fit(d$x, d$y[120:1, ], id = "row.names")), coef(quick_fit()))
  expect_input_error(quick_fit(d$tables, unname(d$y)), "no subject ids in y")
  expect_input_error(quick_fit(unname(d$tables)), "different name for each")
  expect_input_error(quick_fit(d$x, unname(d$y[-1, ])), "120 rows but y has 119")
  expect_input_error(quick_fit(id = "subject"), "id must name a column")
})

test_that("a factor's NA stays missing, and a new level is refused", {
  site <- factor(rep(c("NA", "z\u00fcrich", NA), 40), c("z\u00fcrich", "NA"))
  fit <- quick_fit(data.frame(d$x, site), covariates = "site")
  by_hand <- quick_fit(cbind(d$x, "site[NA]" = site == "NA"), covariates = 7)
  expect_equal(coef(fit), coef(by_hand))
  expect_true(all(coef(fit, s = 100)["site[NA]", ] != 0))
  expect_input_error(predict(fit, data.frame(d$x, site = "bern")), "bern")
})

test_that("columns that are not data are refused by name", {
  expect_input_error(quick_fit(data.frame(d$x, seen = Sys.Date())), "'seen'")
  expect_input_error(quick_fit(data.frame(d$x, dose = c("n/a", 2:120))), "'dose'.*'n/a'")
})

test_that("a formula agrees with lm on interactions, bases and transformations", {
  frame <- data.frame(d$complete, d$y, g = gl(3, 1, 120, c("p", "q", "r")), w = 1:120)[-3, ]
  formula <- cbind(u, log(v + 9)) ~ a1 * g + poly(b1, 2) + exp(c1)
  fit <- least_squares(formula, frame, weights = w)
  reference <- lm(formula, frame, weights = w)
  expect_equal(unname(predict(fit, frame[1:2, 1:9])), unname(predict(reference, frame[1:2, ])))
  expect_equal(colnames(coef(fit)), c("u", "log(v + 9)"))
  expect_input_error(predict(fit, frame[-1]), "lacks the fitted columns 'a1'")
  expect_input_error(multidiscom(u ~ a1 - 1, frame), "intercept")
  expect_equal(multidiscom(cbind(u, g) ~ a1, frame)$levels$g, levels(frame$g))
})

test_that("a formula keeps incomplete rows, and its modalities may name variables", {
  frame <- data.frame(d$x, d$y, key = 1:120)
  fit <- quick_fit(cbind(u, v) ~ ., frame, d$modalities, id = "key")
  expect_equal(nobs(fit), 120)
  expect_equal(coef(fit), coef(quick_fit(modalities = d$modalities)))
  crossed <- quick_fit(u ~ exp(a1) + b1 + a1:b1, frame, list(a = "a1", b = c("b1", "b1:a1")))
  expect_equal(unname(crossed$modality), c("a", "b", "b"))
  foldid <- rep(1:3, 40)
  tuned <- quick_cv(cbind(u, v) ~ . - key, frame, foldid = foldid)
  expect_equal(coef(tuned), coef(quick_cv(foldid = foldid)))
})

test_that("to_wide agrees with reshape", {
  long <- as.data.frame(ChickWeight)
  long$Diet <- relevel(long$Diet, "3")
  wide <- to_wide(long, "Chick", "Time", "weight")
  expected <- reshape(
    long,
    direction = "wide", v.names = "weight", timevar = "Time", idvar = "Chick", sep = "_"
  )
  ids <- as.character(expected$Chick)
  expect_equal(as.list(wide$y[ids, ]), c(expected[-(1:2)]))
  expect_equal(wide$x[ids, "Diet"], expected$Diet)
})
