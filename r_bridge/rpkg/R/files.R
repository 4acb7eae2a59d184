#' Save and load a model
#'
#' The file is the one that Python's `model.save()` writes and `multidiscom.load()` reads. It holds
#' no subject's row. [saveRDS()] works too, but keeps the training data unless the fit was made with
#' `keep_data = FALSE`.
#'
#' R reads a formula back from the file, if it uses only columns of the data, arithmetic, and common
#' functions such as `log()`, `factor()`, `cut()`, `poly()`, `ns()` and `Surv()`: a file must not be
#' able to run other code. Otherwise there is a warning, and the loaded model needs the formula's
#' columns ready made. Python always needs them so, but for factors with treatment contrasts.
#'
#' @param fit A fit from [multidiscom()] or [cv.multidiscom()].
#' @param path The file.
#' @return `load_multidiscom()`: the fit, without data. `save_multidiscom()`: `path`, invisibly.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$x, nhanes$y, nhanes$modalities)
#' path <- save_multidiscom(fit, tempfile())
#' predict(load_multidiscom(path), nhanes$x[1:3, ])
#' @export
save_multidiscom <- function(fit, path) {
  if (has_offset(fit) && !isTRUE(fit$design$marks["exposure"] %in% fit$design$variables)) {
    abort(paste(
      "A model file holds no offset but a count's offset(log(column)). Use saveRDS(), after a fit",
      "with keep_data = FALSE."
    ))
  }
  codings <- lapply(fit$codings %or% codings_of(fit$design), function(coding) lapply(coding, I))
  call_python(
    "save",
    model = model_to_python(fit), path = to_python(path.expand(path)), codings = to_python(codings),
    formula = to_python(design_to_text(fit))
  )
  invisible(path)
}

#' @rdname save_multidiscom
#' @export
load_multidiscom <- function(path) {
  saved <- call_python("load", path = to_python(path.expand(path)))
  formula <- if (!is.null(saved$formula)) design_from_text(saved$formula)
  fit <- as_fit(saved$model, formula$design)
  fit[names(formula)] <- formula
  fit$codings <- saved$codings
  fit
}

# For each column of the data that contrasts expand: its levels, and their rows of model.matrix().
codings_of <- function(design) {
  labels <- names(design$term_columns)
  factors <- intersect(design$coded, design$variables)
  codings <- sapply(factors, simplify = FALSE, function(name) {
    levels <- design$levels[[name]]
    term <- match(deparse1(as.name(name), backtick = TRUE), labels)
    if (is.na(term) || anyNA(levels)) {
      return(NULL)
    }
    values <- contrast_columns(levels, design$contrasts[[name]])$values
    list(levels = levels, columns = design$term_columns[[term]], values = values)
  })
  Filter(Negate(is.null), codings)
}

# New data for a loaded fit, with each such factor replaced by its columns.
with_codings <- function(x, fit) {
  for (name in intersect(names(fit$codings), names(x))) {
    coding <- fit$codings[[name]]
    rows <- as.integer(with_levels(without_blanks(x[[name]]), coding$levels, name))
    x[[name]] <- NULL
    values <- matrix(coding$values, length(coding$levels))[rows, , drop = FALSE]
    x[coding$columns] <- as.data.frame(values)
  }
  x
}

#' Adults of NHANES 2017-2018
#'
#' Adults aged 20 to 59, with their real gaps. The responses are systolic and diastolic blood
#' pressure, HDL cholesterol and HbA1c. The modalities are the interview, body measurements, a DXA
#' scan, one diet recall and blood metals. The survey's weights are not included, so results
#' describe this sample and not the US population.
#'
#' @return A list: data frames `x` and `y` with subject ids as row names; `modalities`, the columns
#'   of each; `tables`, one data frame per modality with only its subjects; and `credit`.
#' @source National Health and Nutrition Examination Survey 2017-2018, CDC/NCHS (public domain), as
#'   compiled by Russ Poldrack in the Python package nhanes 0.5.1.
#' @examples
#' nhanes <- load_nhanes()
#' sapply(nhanes$tables, dim)
#' @export
load_nhanes <- function() {
  nhanes <- call_library("datasets:load_nhanes")
  stats::setNames(nhanes, tolower(names(nhanes)))
}
