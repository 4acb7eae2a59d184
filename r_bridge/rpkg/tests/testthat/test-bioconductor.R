expected <- quick_fit(d$tables, d$y)
assays <- lapply(d$tables, t)

test_that("tables may have their features in rows", {
  fit <- quick_fit(assays, d$y, transpose = TRUE)
  expect_equal(fitted(fit), fitted(expected))
  expect_equal(predict(fit, assays), predict(expected, d$tables))
  expect_equal(coef(quick_fit(t(d$x), d$y, d$modalities, transpose = TRUE)), coef(expected))
})

test_that("a transposed matrix gets a hint", {
  expect_input_error(quick_fit(assays, d$y), "columns of table 'a'.*transpose = TRUE")
  expect_input_error(quick_fit(unname(t(d$x)), unname(d$y)), "transpose = TRUE")
  expect_input_error(quick_fit(t(d$complete[1:6, ]), d$y[1:6, ]), "transpose = TRUE")
})

test_that("a MultiAssayExperiment is read through its sample map", {
  skip_if_not_installed("MultiAssayExperiment")
  maps <- Map(function(assay, name) {
    barcodes <- sample(paste0(name, 1:200), ncol(assay))
    data.frame(assay = name, primary = colnames(assay), colname = barcodes)
  }, assays, names(assays))
  samples <- Map(function(assay, map) `colnames<-`(assay, map$colname), assays, maps)
  samples <- lapply(samples, function(assay) assay[, sample(ncol(assay))])
  samples$b <- SummarizedExperiment::SummarizedExperiment(samples$b)
  samples$c <- Biobase::ExpressionSet(samples$c)
  subjects <- data.frame(d$y, age = rnorm(120))
  map <- transform(do.call(rbind, maps), assay = factor(assay))
  experiment <- MultiAssayExperiment::MultiAssayExperiment(samples, subjects, map)

  expect_equal(fitted(quick_fit(experiment, c("u", "v"))), fitted(expected))
  expect_equal(fitted(quick_fit(experiment, `rownames<-`(d$y, NULL))), fitted(expected))
  outcomes <- SummarizedExperiment::colData(experiment)[c("u", "v")]
  expect_equal(fitted(quick_fit(experiment, outcomes)), fitted(expected))
  adjusted <- quick_fit(experiment, c("u", "v"), covariates = "age")
  by_hand <- quick_fit(c(d$tables, list(colData = subjects["age"])), d$y, covariates = "age")
  expect_equal(coef(adjusted), coef(by_hand))
  expect_equal(predict(adjusted, experiment)[rownames(d$y), ], fitted(by_hand))
  expect_equal(diagnose(experiment, "v")$patterns, expected$patterns)
  expect_input_error(quick_fit(experiment, "weight"), "colData has no 'weight'")

  map$primary[2] <- map$primary[1]
  twice <- suppressMessages(MultiAssayExperiment::MultiAssayExperiment(samples, subjects, map))
  expect_input_error(quick_fit(twice, "u"), "Assay 'a' has several samples of 's001'")
  single <- SummarizedExperiment::SummarizedExperiment(t(d$x), colData = subjects)
  expect_equal(coef(quick_fit(single, c("u", "v"), d$modalities)), coef(expected))
  layers <- SummarizedExperiment::SummarizedExperiment(list(counts = t(d$x), logs = t(d$x)))
  expect_input_error(quick_fit(layers, d$y), "2 assays")
})
