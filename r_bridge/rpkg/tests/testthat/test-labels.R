frame <- study_frame()
with_labels <- function(values, ...) {
  structure(as.double(values), labels = c(...), class = "haven_labelled")
}
places <- c(west = 1, north = 2, south = 3, east = 4)
coded <- plain <- frame[c("a", "b", "u", "v", "dose")]
coded$site <- with_labels(frame$stage, places)
plain$site <- factor(frame$stage, labels = names(places))
columns <- c("a", "site")

test_that("a predictor whose every value has a label is a factor, however it is given", {
  fits <- list(
    \(t) quick_fit(t[columns], t["u"]), \(t) quick_fit(list(p = t["a"], q = t["site"]), t["u"]),
    \(t) quick_fit(u ~ a + site, t), \(t) quick_fit(u ~ a * site, t, subset = b > -1),
    \(t) quick_fit(u ~ a + site, t, contrasts = list(site = "contr.sum")),
    \(t) quick_cv(t[columns], t["u"], x_val = t[columns], y_val = t["u"]),
    \(t) quick_cv(u ~ a + site, t, x_val = t)
  )
  for (fit in fits) expect_equal(coef(fit(coded)), coef(fit(plain)))
  expect_equal(diagnose(coded[columns], coded["u"]), diagnose(plain[columns], plain["u"]))
  expect_equal(model.matrix(quick_fit(u ~ site, coded)), model.matrix(lm(u ~ site, plain)))
  skip_if_not_installed("haven")
  coded$site <- haven::labelled(letters[frame$stage], stats::setNames(letters[1:4], names(places)))
  for (fit in fits[c(1, 4)]) expect_equal(predict(fit(coded), coded), predict(fit(plain), plain))
})

test_that("new data may have labels, bare codes, other codes or the levels themselves", {
  recoded <- transform(coded, site = with_labels(5 - as.double(frame$stage), 5 - places))
  bare <- transform(coded, site = as.integer(frame$stage))
  for (fit in list(quick_fit(coded[columns], coded["u"]), quick_fit(u ~ a * site, coded))) {
    expected <- predict(fit, plain)
    for (new in list(coded, recoded, bare)) expect_equal(predict(fit, new), expected)
    expect_equal(c(predict(fit, bare[7, ])), expected[7])
    expect_input_error(predict(fit, transform(bare, site = 8)), "site")
  }
  fit <- quick_fit(coded[columns], coded["u"])
  loaded <- load_multidiscom(save_multidiscom(fit, tempfile()))
  expect_equal(predict(loaded, coded[columns]), predict(fit, plain))
})

test_that("partly labelled columns, computed terms and responses keep their numbers", {
  ages <- pmin(round(80 + 8 * frame$b), 90)
  coded$age <- with_labels(ages, `90 or more` = 90)
  fit <- least_squares(site ~ age + a, coded)
  reference <- lm(as.double(frame$stage) ~ ages + frame$a)
  expect_equal(c(coef(fit)), unname(coef(reference)))
  oldest <- data.frame(age = with_labels(90, `90 or more` = 90), a = 0)
  expect_equal(c(predict(fit, oldest)), sum(coef(reference) * c(1, 90, 0)))
  expect_equal(nrow(coef(quick_fit(u ~ as.double(unclass(site)), coded))), 2)
  coded$site <- with_labels(frame$stage, places[1:3])
  expect_warning(quick_fit(u ~ site, coded), "haven::as_factor", class = "multidiscom_data_warning")
})

test_that("a response of classes has its labels as levels", {
  family <- list(site = "classes")
  for (fit in list(
    multidiscom(cbind(site, u) ~ a, coded, family = family),
    multidiscom(coded["a"], coded[c("site", "u")], family = family)
  )) {
    expect_equal(fit$levels$site, names(places))
  }
  expect_equal(infer(fit, coded["a"], coded[c("site", "u")]), infer(fit))
})

test_that("a code labelled as no answer is refused among numbers, until missing names it", {
  plain$dose[1:9] <- NA
  coded$dose <- with_labels(replace(frame$dose, 1:9, 5), Refused = 5)
  expect_input_error(quick_fit(u ~ dose, coded), "'Refused'.*missing = list\\('dose' = 5\\)")
  expect_input_error(quick_fit(coded["a"], coded$dose), "'Refused'")
  expect_input_error(quick_fit(cbind(u, dose) ~ a, coded), "'Refused'")
  plain$site[20:29] <- NA
  coded$site <- with_labels(replace(as.double(frame$stage), 20:29, -9), places)
  missing <- list(dose = 5, site = -9)
  of_tables <- function(t, ...) quick_fit(t[c("dose", "site")], t["u"], ...)
  for (fit in c(of_tables, \(t, ...) quick_fit(u ~ dose + site, t, ...))) {
    expect_equal(predict(fit(coded, missing = missing), coded), predict(fit(plain), plain))
  }
})

test_that("to_wide keeps a labelled predictor a factor", {
  visits <- data.frame(id = rep(1:4, 2), visit = rep(1:2, each = 4), score = rnorm(8))
  visits$site <- with_labels(visits$id, places)
  expect_equal(to_wide(visits, "id", "visit", "score")$x$site, factor(1:4, labels = names(places)))
})
