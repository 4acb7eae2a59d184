frame <- study_frame()

test_that("SPSS's declared codes are missing, with or without haven's methods", {
  blank <- transform(frame, dose = replace(dose, 1:20, NA), u = replace(u, 31:35, NA))
  codes <- transform(frame, dose = replace(dose, 1:20, 97:98), u = replace(u, 31:35, 3))
  bare <- real <- codes
  classes <- c("haven_labelled_spss", "haven_labelled")
  bare$dose <- structure(codes$dose, na_range = c(90, Inf), class = classes)
  bare$u <- structure(codes$u, na_values = 3, class = classes)
  expect_as_blank <- function(data) {
    for (fit in c(\(t) quick_fit(t[c("a", "dose")], t$u), \(t) quick_fit(u ~ log(dose) * a, t))) {
      expect_equal(predict(fit(data), data), predict(fit(blank), blank))
    }
  }
  expect_as_blank(bare)
  skip_if_not_installed("haven")
  real$dose <- haven::labelled_spss(codes$dose, c(refused = 97), na_range = c(90, Inf))
  real$u <- haven::labelled_spss(codes$u, na_values = 3)
  expect_as_blank(real)
})

test_that("64-bit integers are read by value, and as ids by every digit", {
  skip_if_not_installed("bit64")
  frame$visits[1:5] <- NA
  wide <- transform(frame, visits = bit64::as.integer64(visits))
  expected <- coef(quick_fit(u ~ a + visits, frame))
  expect_equal(coef(quick_fit(u ~ a + visits, wide)), expected)
  wide$key <- bit64::as.integer64("9007199254740993") + 1:240
  fit <- quick_fit(wide[c("key", "a", "visits")], wide[240:1, c("key", "u")], id = "key")
  expect_equal(coef(fit), expected)
})

test_that("missing takes codes for all columns or by column", {
  coded <- replace(d$x, is.na(d$x), -999)
  expected <- predict(quick_fit(), d$x)
  expect_equal(predict(quick_fit(coded, missing = -999), coded), expected)
  by_column <- list(a1 = NULL, b1 = -999, b2 = c(-999, -1), c1 = -999, c2 = -999)
  expect_equal(predict(quick_fit(coded, missing = by_column), coded), expected)
  expect_equal(nobs(quick_fit(y = replace(d$y, 1:120 <= 9, -999), missing = -999)), 111)
})

test_that("SPSS's codes in a vector are missing where list2DF drops attributes, as in R 4.1", {
  y <- structure(replace(frame$u, 1:9, 3), na_values = 3, class = "haven_labelled_spss")
  expected <- coef(quick_fit(frame["a"], replace(frame$u, 1:9, NA)))
  own <- list2DF
  stripping <- function(x, ...) own(lapply(x, \(v) v[seq_along(v)]), ...)
  local_mocked_bindings(list2DF = stripping, .package = "base")
  expect_equal(coef(quick_fit(frame["a"], y)), expected)
})
