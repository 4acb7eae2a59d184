# What R's packages answer. test_against_r.py calls these, and stores the answers.

# Columns are standardised with 1/n, as in multidiscom.
spread <- function(x) sqrt(colMeans(scale(x, scale = FALSE)^2, na.rm = TRUE))
standardise <- function(x) {
  x[is.nan(x)] <- NA
  sweep(sweep(x, 2, colMeans(x, na.rm = TRUE)), 2, spread(x), "/")
}
in_data_units <- function(b, x, y) t(b / spread(x)) * spread(y)

soft_impute <- function(x, shrinkage) {
  z <- standardise(x)
  # Its stopping rule loses half the digits, so it runs a fixed number of steps, and warns.
  fit <- suppressWarnings(softImpute::softImpute(
    z,
    rank.max = ncol(z) - 1, lambda = shrinkage * norm(replace(z, is.na(z), 0), "2"),
    type = "svd", thresh = -1, maxit = 400
  ))
  sweep(sweep(softImpute::complete(z, fit), 2, spread(x), "*"), 2, colMeans(x, na.rm = TRUE), "+")
}

lasso <- function(x, y, lambda_b) {
  t(apply(y, 2, function(response) {
    kept <- complete.cases(x, response)
    lambda <- lambda_b / 2 * spread(cbind(response[kept]))
    control <- list(thresh = 1e-20)
    fit <- glmnet::glmnet(x[kept, ], response[kept], lambda = lambda, control = control)
    as.numeric(coef(fit))
  }))
}

imputed_mrce <- function(x, y, shrinkage, lambda_b, lambda_c) {
  x <- soft_impute(x, shrinkage)
  fit <- MRCE::mrce(
    standardise(x), standardise(y),
    lam1 = lambda_c, lam2 = lambda_b / 2, method = "single",
    cov.tol = 1e-12, tol.out = 1e-15, tol.in = 1e-15, maxit.out = 1e4, maxit.in = 1e5
  )
  cbind(in_data_units(fit$Bhat, x, y), fit$omega / outer(spread(y), spread(y)))
}

discom <- function(x, y, modality, weights, lambda_b) {
  pairwise <- function(a, b) {
    crossprod(replace(a, is.na(a), 0), replace(b, is.na(b), 0)) / crossprod(!is.na(a), !is.na(b))
  }
  z <- standardise(x)
  shrink <- ifelse(outer(c(modality), c(modality), "=="), weights[1], weights[2])
  diag(shrink) <- 1
  b <- apply(weights[3] * pairwise(z, standardise(y)), 2, function(xy) {
    scout::crossProdLasso(shrink * pairwise(z, z), xy, lambda_b / 2, thr = 1e-7, maxit = 1e4)$beta
  })
  in_data_units(b, x, y)
}

# Three modalities of six columns; four groups of 100 rows. The settings are those of the
# package's own example, and the fit is chosen by its BIC.
mbi <- function(x, y) {
  x[is.nan(x)] <- NA
  set.seed(1)
  fit <- BlockMissingData::MBI(
    x, c(y),
    cov_index = c(1, 7, 13), sub_index = c(1, 101, 201, 301), miss_source = list(NULL, 3, 2, 1),
    complete = TRUE, nlam = 15, eps2 = 1e-3, h1 = 2^-(8:20)
  )
  fit$beta[which.min(fit$bic1[fit$bic1 != 0]), ]
}
