frame <- study_frame()
frame$dose[1:40] <- NA
reloaded <- function(fit) load_multidiscom(save_multidiscom(fit, tempfile()))

test_that("a saved formula predicts from raw columns, again and again", {
  formulas <- list(
    cbind(u, log(abs(v))) ~ splines::ns(a, df = 3) + log(dose) * arm + grade + smoker,
    u ~ poly(a, 2) + scale(b) + factor(visits) + site:b + I(`body mass`^2) + cut(w, c(0, 0.7, 2)),
    u ~ . - v - seen
  )
  for (formula in formulas) {
    fit <- quick_fit(formula, frame)
    loaded <- reloaded(expect_silent(reloaded(fit)))
    expect_equal(predict(loaded, frame[c(3, 50), ]), predict(fit, frame[c(3, 50), ]))
    expect_equal(coef(loaded), coef(fit))
    expect_equal(validate(loaded, frame)$table, validate(fit, frame)$table)
  }
  fit <- quick_fit(u ~ stage * a, frame, contrasts = list(stage = "contr.sum"))
  expect_equal(predict(reloaded(fit), frame), predict(fit, frame))
})

test_that("a formula that a file cannot hold gives a warning", {
  twice <- function(x) 2 * x
  k <- 2
  expect_warning(loaded <- reloaded(quick_fit(u ~ twice(a), frame)), "cannot call 'twice'")
  expect_length(predict(loaded, cbind(`twice(a)` = 1:3)), 3)
  expect_warning(reloaded(quick_fit(u ~ I(a / k), frame)), "'k' from the workspace")
})

test_that("a file's text cannot call other functions", {
  text <- design_to_text(quick_fit(u ~ log(dose), frame))
  for (call in c("print", "base::print", "(print)", "utils::log")) {
    changed <- gsub("log(", paste0(call, "("), text, fixed = TRUE)
    expect_input_error(design_from_text(changed), "cannot call")
  }
  expect_input_error(design_from_text("list(print(1))"), "cannot call")
})

test_that("value labels survive with a formula", {
  frame$site <- haven::labelled(as.double(frame$stage), c(w = 1, x = 2, y = 3, z = 4))
  fit <- quick_fit(u ~ site * a, frame)
  expect_equal(predict(reloaded(fit), frame), predict(fit, frame))
})
