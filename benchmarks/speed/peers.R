# Times one R contender, from the project's root: Rscript peers.R NAME FOLDER
# A contender's call is timed. What it returns extracts the answer, off the clock. Arrays are
# answered in column order, so p x q coefficients read as (q, p) in NumPy.
source("benchmarks/speed/timing.R")

each_response <- function(d, fit) lapply(seq_len(ncol(d$Y)), fit)

mrce_answer <- function(fit, ...) list(coef = c(fit$Bhat), precision = c(fit$omega), ...)

glmnet_family <- function(d, family, response) {
  set.seed(1)
  each_response(d, function(k) glmnet::cv.glmnet(d$X, response(k), family = family))
  list
}

contenders <- list(
  mrce = function(d) {
    fit <- MRCE::mrce(d$X, d$Y, lam1 = d$lambda_c, lam2 = d$lambda_b / 2, method = "single")
    function() mrce_answer(fit, lambda_b = d$lambda_b, lambda_c = d$lambda_c)
  },
  # Unpermuted, its folds are consecutive runs of rows, as are those in d$folds.
  mrce_cv = function(d) {
    fit <- MRCE::mrce(d$X, d$Y, lam1.vec = d$lambdas_c, lam2.vec = d$lambdas_b / 2, method = "cv")
    function() {
      mrce_answer(
        fit,
        lambda_b = 2 * fit$best.lam2, lambda_c = fit$best.lam1,
        scores = c(t(fit$cv.err)) / ncol(d$Y)
      )
    }
  },
  missonet = function(d) {
    fit <- missoNet::missoNet(
      d$X, d$Y, d$lambda_b, d$lambda_c,
      diag.penalty.factor = 1, verbose = 0
    )
    function() list(coef = c(fit$est.list[[1]]$Beta))
  },
  missonet_cv = function(d) {
    fit <- missoNet::cv.missoNet(
      d$X, d$Y,
      lambda.Beta = d$lambdas_b, lambda.Theta = d$lambdas_c, diag.penalty.factor = 1,
      permute = FALSE, verbose = 0
    )
    function() list(coef = c(fit$est.min$Beta))
  },
  # Its intercept is right only for centred X, and its coefficients are for standardised X.
  discom = function(d) {
    centre <- colMeans(d$X, na.rm = TRUE)
    x <- sweep(d$X, 2, centre)
    x_val <- sweep(d$X_val, 2, centre)
    fits <- each_response(d, function(k) {
      seen <- !is.na(d$Y[, k])
      fit <- AdapDiscom::discom(
        NULL, x[seen, ], d$Y[seen, k], x_val, d$Y_val[, k], x_val, d$Y_val[, k],
        nlambda = 30, nalpha = 10, pp = tabulate(d$modalities + 1)
      )
      fit$a1 / apply(x[seen, ], 2, sd, na.rm = TRUE)
    })
    function() list(coef = unlist(fits))
  },
  # Four groups of equal size, which lack no modality, the third, the second and the first.
  # The settings are those of its own example, which are lighter than its defaults.
  mbi = function(d) {
    set.seed(1)
    fit <- BlockMissingData::MBI(
      d$X, c(d$Y),
      cov_index = match(0:2, d$modalities), sub_index = 1 + 0:3 * nrow(d$X) / 4,
      miss_source = list(NULL, 3, 2, 1), complete = TRUE, nlam = 15, eps2 = 1e-3, h1 = 2^-(8:20)
    )
    function() list(coef = fit$beta[which.min(replace(fit$bic1, fit$bic1 == 0, Inf)), ])
  },
  glmnet = function(d) {
    fits <- each_response(d, function(k) {
      glmnet::cv.glmnet(d$X, d$Y[, k], lambda = d$lambdas_b / 2, foldid = d$folds + 1)
    })
    function() {
      path <- do.call(cbind, lapply(fits, function(fit) fit$glmnet.fit$beta))
      stopifnot(ncol(path) == ncol(d$Y) * length(d$lambdas_b))
      cells <- Matrix::summary(path)
      list(index = (cells$j - 1) * nrow(path) + cells$i - 1, value = cells$x)
    }
  },
  glmnet_default = function(d) {
    set.seed(1)
    fits <- each_response(d, function(k) glmnet::cv.glmnet(d$X, d$Y[, k]))
    function() list(coef = c(sapply(fits, function(fit) coef(fit, s = "lambda.min")[, 1])))
  },
  glmnet_binary = function(d) glmnet_family(d, "binomial", function(k) d$Y[, k]),
  glmnet_classes = function(d) glmnet_family(d, "multinomial", function(k) d$Y[, k]),
  glmnet_survival = function(d) {
    glmnet_family(d, "cox", function(k) survival::Surv(d$Y[, k], d$events[, k]))
  },
  glasso = function(d) {
    fit <- glasso::glasso(d$S, d$lambda_c)
    function() list(precision = c(fit$wi))
  },
  glassofast = function(d) {
    fit <- glassoFast::glassoFast(d$S, d$lambda_c)
    function() list(precision = c(fit$wi))
  }
)

read_data <- function(folder) {
  shapes <- jsonlite::read_json(file.path(folder, "shapes.json"), simplifyVector = TRUE)
  Map(function(name, shape) {
    values <- readBin(file.path(folder, name), "double", prod(shape))
    if (anyNA(values)) values[is.na(values)] <- NA
    if (length(shape) > 1) dim(values) <- shape
    values
  }, names(shapes), shapes)
}

arguments <- commandArgs(TRUE)
contender <- contenders[[arguments[1]]]
# Loading is not timed: every package that the contender names is loaded first.
code <- deparse(contender)
for (package in unlist(regmatches(code, gregexpr("\\w+(?=::)", code, perl = TRUE)))) {
  loadNamespace(package)
}
if (startsWith(arguments[1], "glmnet_")) invisible(glmnet::cv.glmnet(matrix(rnorm(200), 50), 1:50))
d <- read_data(arguments[2])
jsonlite::write_json(
  timed(contender, d), file.path(arguments[2], "result.json"),
  auto_unbox = TRUE, digits = I(17)
)
