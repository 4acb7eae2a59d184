# From a formula to a model frame, as lm() goes, except that incomplete rows are kept.

# `caller` is the frame of a formula method. Its arguments `subset` and those named in `per_row` may
# be written in terms of the columns.
read_formula <- function(formula, data, per_row, caller, settings) {
  missing <- settings[["missing"]]
  data <- as_data(data)
  id <- checked_id(caller$id, list(data))
  written <- sapply(c(per_row, "subset", "offset"), simplify = FALSE, function(name) {
    do.call(substitute, list(as.name(name), caller))
  })
  if (uses_columns(written$offset, names(data))) {
    right <- length(formula)
    formula[[right]] <- call("+", formula[[right]], call("offset", written$offset))
    written$offset <- NULL
  }
  terms <- formula_terms(formula, data, c(id, as.character(Filter(is.name, written[per_row]))))
  used <- all.vars(attr(terms, "whole") %or% terms)
  if (length(unknown <- setdiff(names(missing), c(names(data), used))) > 0) {
    abort(sprintf("missing names columns that the data lack: %s.", quoted(unknown)))
  }
  design <- list(
    id = id, variables = intersect(used, names(data)), missing = missing,
    spare = setdiff(names(data), used), strata = attr(terms, "strata")
  )
  data <- as_seen(data, design, c(design$variables, all.vars(written$subset)))
  rows <- Map(function(name, code) {
    if (!uses_columns(code, names(data))) {
      return(caller[[name]])
    }
    as_input_error(eval(code, data, environment(formula)))
  }, names(written), written)
  if (is.logical(rows$subset)) rows$subset <- rows$subset & !is.na(rows$subset)
  design$loose_offset <- !is.null(rows$offset)
  frame <- model_frame(
    terms, data, design, lapply(rows, plain_column), caller$na.action,
    drop.unused.levels = TRUE
  )
  if (nrow(frame) == 0) abort("No rows are left to fit. Check subset and na.action.")
  frame <- with_labelled_predictors(frame, data, label_reader(settings))
  design <- c(design, list(terms = attr(frame, "terms")), factor_coding(frame, caller$contrasts))
  tables <- with_labelled_left_side(frame_tables(design, frame), data, label_reader(settings))
  design$term_columns <- tables$term_columns
  design$marks <- mark_names(design, tables, settings)
  tables <- with_marks(tables, design$marks, frame[["(strata)"]])
  rows <- sapply(per_row, function(name) frame[[sprintf("(%s)", name)]], simplify = FALSE)
  c(tables, list(design = design, rows = rows))
}

as_data <- function(data) {
  if (inherits(data, "DataFrame")) data <- as.data.frame(data, optional = TRUE)
  if (is.environment(data)) data <- as.list(data)
  if (!is.null(data) && !is.list(data)) abort("A formula needs a data frame as `data`.")
  if (is.data.frame(data)) as.data.frame(data) else data
}

# The name after `$` is not a variable.
uses_columns <- function(code, columns) {
  if (!is.call(code)) {
    return(is.name(code) && as.character(code) %in% columns)
  }
  parts <- as.list(code)[if (identical(code[[1]], quote(`$`))) 2 else -1]
  any(vapply(parts, uses_columns, NA, columns))
}

# The dot does not stand for the `reserved` columns.
formula_terms <- function(formula, data, reserved) {
  free <- data[setdiff(names(data), setdiff(reserved, all.vars(formula)))]
  terms <- as_input_error(stats::terms(formula, data = free, simplify = TRUE))
  if (attr(terms, "response") > 0) terms <- without_strata(terms)
  if (attr(terms, "response") == 0 || length(labels(terms)) == 0) {
    abort("The formula needs responses and predictors, as in cbind(y1, y2) ~ a + b.")
  }
  if (attr(terms, "intercept") == 0) {
    abort("The model always has an intercept. Remove the 0 or -1 from the formula.")
  }
  refuse_special_terms(terms)
  terms
}

# The data with NA for whatever means missing in the `used` columns.
as_seen <- function(data, design, used) {
  used <- intersect(used, names(data))
  if (length(design$missing) == 0) {
    used <- used[vapply(data[used], function(column) is.object(column) || is_text(column), NA)]
  }
  for (name in setdiff(used, design$id)) {
    column <- without_blanks(with_plain_na(data[[name]]))
    data[[name]] <- without_codes(column, codes_of(design$missing, name))
  }
  data
}

model_frame <- function(terms, data, design, rows = list(), na_action = stats::na.pass, ...) {
  if (isTRUE(design$id %in% names(data))) rows$id <- id_text(data[[design$id]], "data")
  if (!is.null(design$strata)) rows$strata <- stratum_of(design$strata, data, environment(terms))
  arguments <- c(list(terms, data, na.action = na_action, ...), Filter(Negate(is.null), rows))
  parts <- labelled_parts(terms, data)
  if (!is.null(parts)) arguments$part_row <- seq_len(nrow(parts))
  inner <- inner_columns(terms, data)
  if (length(inner) > 0) arguments$inner_row <- seq_along(inner[[1]])
  frame <- as_input_error(do.call(stats::model.frame, arguments))
  if (length(inner) > 0) {
    attr(frame, "inner") <- lapply(inner, \(column) plain_column(column)[frame[["(inner_row)"]]])
    frame <- without_helper(frame, "(inner_row)")
  }
  if (!is.null(parts)) {
    attr(frame, "responses") <- rows_of_parts(parts, frame[["(part_row)"]])
    frame <- without_helper(frame, "(part_row)")
  }
  frame
}

# A column that only followed the rows through model.frame() leaves no trace in the terms.
without_helper <- function(frame, name) {
  classes <- attr(attr(frame, "terms"), "dataClasses")
  attr(attr(frame, "terms"), "dataClasses") <- classes[names(classes) != name]
  frame[[name]] <- NULL
  frame
}

as_input_error <- function(value) {
  tryCatch(value, error = function(error) abort(conditionMessage(error)))
}

# The tables of new data for a formula's fit. Terms whose variables are absent are left out, and
# Python judges whether they make up whole modalities.
formula_tables <- function(fit, data, with_y, offset = NULL) {
  design <- fit$design
  terms <- if (with_y) design$terms else stats::delete.response(design$terms)
  data <- as_data(as.data.frame(data, optional = TRUE))
  needed <- intersect(design$variables, all.vars(terms))
  absent <- setdiff(needed, names(data))
  unknown <- setdiff(names(data), c(design$variables, design$spare, design$id))
  left_out <- if (length(absent) > 0) terms_without(absent, terms, unknown)
  # Without its strata, a curve is averaged over them.
  grouping <- intersect(design$variables, unlist(lapply(design$strata, all.vars)))
  if (!all(grouping %in% names(data))) design$strata <- NULL
  # Left to model.frame(), an absent column would be taken from the workspace.
  data[absent] <- list(rep(NA_real_, nrow(data)))
  data <- as_seen(data, design, design$variables)
  frame <- model_frame(with_blank_variables(terms, data), data, design, list(offset = offset))
  if (nrow(frame) != nrow(data)) {
    abort("The new data lack the formula's variables. Add them as columns.")
  }
  frame <- with_labelled_predictors(frame, data, fitted_label_reader(fit))
  tables <- frame_tables(design, frame, left_out)
  tables <- with_labelled_left_side(tables, data, fitted_label_reader(fit))
  tables <- with_marks(tables, design$marks, frame[["(strata)"]])
  # A family may name a column of the left side that a prediction reads.
  named <- unlist(lapply(marks_of(fit), `[`, c("strata", "exposure")))
  for (name in if (!with_y) setdiff(intersect(named, names(data)), tables$x$names)) {
    tables$x <- with_column(tables$x, name, plain_column(data[[name]]))
  }
  tables
}

# The terms that use the `absent` columns. Beside `unknown` columns, these may only be misspelt.
terms_without <- function(absent, terms, unknown) {
  uses <- vapply(labels(terms), \(label) any(all.vars(str2lang(label)) %in% absent), NA)
  essential <- c(attr(terms, "response"), attr(terms, "offset"))
  essential <- unlist(lapply(as.list(attr(terms, "variables"))[-1][essential], all.vars))
  if (all(uses) || any(absent %in% essential) || length(unknown) > 0) {
    abort(sprintf(
      "The data lack the columns %s%s. Add them, as NA if missing.", quoted(absent),
      if (length(unknown) > 0) paste(", and have unknown columns", quoted(unknown)) else ""
    ))
  }
  labels(terms)[uses]
}

# ns(), cut() and their like fail on a column with no values. Their result is then missing too.
with_blank_variables <- function(terms, data) {
  blank <- names(Filter(\(column) all(is.na(column)), data[names(data) %in% all.vars(terms)]))
  for (k in which(rowSums(attr(terms, "factors")) > 0)) {
    code <- attr(terms, "predvars")[[k + 1]]
    if (any(all.vars(code) %in% blank) && fails(eval(code, data, environment(terms)))) {
      class <- attr(terms, "dataClasses")[[deparse1(attr(terms, "variables")[[k + 1]])]]
      width <- if (startsWith(class, "nmatrix.")) as.integer(sub("nmatrix.", "", class)) else 1
      attr(terms, "predvars")[[k + 1]] <- matrix(NA_real_, nrow(data), width)
    }
  }
  terms
}

fails <- function(value) inherits(try(suppressWarnings(value), silent = TRUE), "try-error")

frame_tables <- function(design, frame, left_out = NULL) {
  terms <- attr(frame, "terms")
  columns <- term_columns(design, frame)
  columns[left_out] <- NULL
  x <- list2DF(do.call(c, unname(columns)), nrow(frame))
  offset <- as.vector(stats::model.offset(frame))
  y <- if (attr(terms, "response") > 0) response_columns(terms, frame)
  tables <- read_tables(x, y, detect_id = FALSE)
  ids <- frame[["(id)"]] %or% own_row_names(frame)
  tables$x["ids"] <- list(ids)
  if (!is.null(y)) tables$y["ids"] <- list(ids)
  if (!is.null(frame[["(id)"]])) tables$id <- design$id
  tables$labels <- ids %or% rownames(frame)
  tables$inner <- attr(frame, "inner")
  attr(frame, "inner") <- NULL
  c(tables, list(term_columns = lapply(columns, names), frame = frame, offset = offset))
}

# A modality or the covariates may name a term, a variable in it, or one of its columns.
formula_settings <- function(settings, data) {
  term_columns <- data$term_columns
  variables <- term_variables(term_columns)
  claimed <- c(unlist(settings[["modalities"]]), settings[["covariates"]])
  free <- !names(term_columns) %in% claimed
  expand <- function(names) {
    if (!is.character(names)) {
      return(names)
    }
    uses <- free & vapply(variables, function(used) any(used %in% names), NA)
    own <- unlist(term_columns[uses | names(term_columns) %in% names], use.names = FALSE)
    union(own, setdiff(names, c(names(term_columns), unlist(variables))))
  }
  if (is.list(settings[["modalities"]])) settings$modalities <- lapply(settings$modalities, expand)
  settings$covariates <- expand(settings[["covariates"]])
  if (!is.null(missing <- settings[["missing"]])) {
    # A computed column may hold a code by chance, as a contrast holds -1.
    raw <- c(data$x$names, setdiff(data$y$names, unlist(marks_of(data$y))))
    raw <- intersect(raw, all.vars(data$design$terms))
    codes <- Filter(Negate(is.null), sapply(raw, codes_of, missing = missing, simplify = FALSE))
    settings$missing <- if (length(codes) > 0) codes
  }
  settings
}

term_variables <- function(term_columns) {
  lapply(names(term_columns), function(label) all.vars(str2lang(label)))
}
