# Strata and offsets, which Python reads as columns: of y for a fit, and of x for a prediction.

is_strata <- function(code) is.call(code) && sub(".*::", "", deparse1(code[[1]])) == "strata"

# The terms without strata(), whose variables are then in the attribute `strata`. As a term of its
# own such a variable has no effect to estimate, so it goes too.
without_strata <- function(terms) {
  code <- lapply(labels(terms), str2lang)
  calls <- Filter(is_strata, code)
  if (length(calls) == 0) {
    return(terms)
  }
  parts <- do.call(c, lapply(calls, \(call) as.list(call)[-1]))
  if ("na.group" %in% names(parts)) abort("In place of na.group, write strata(addNA(x)).")
  parts[names(parts) %in% c("shortlabel", "sep")] <- NULL
  whole <- stats::formula(terms)
  rest <- whole
  rest[[3]] <- Reduce(\(sum, term) call("-", sum, term), c(calls, parts), whole[[3]])
  rest <- stats::formula(stats::terms(rest, simplify = TRUE))
  structure(stats::terms(rest), strata = unname(parts), whole = whole)
}

# Each row's stratum. The labels of survival's strata() would depend on the other rows.
stratum_of <- function(parts, data, scope) {
  values <- lapply(as_input_error(lapply(parts, eval, data, scope)), plain_column)
  labels <- do.call(paste, c(values, sep = ", "))
  factor(replace(labels, Reduce(`|`, lapply(values, is.na)), NA))
}

# The names of those columns. They are as written, so that a model file reads a lone variable.
mark_names <- function(design, tables, settings) {
  taken <- c(tables$x$names, tables$y$names)
  terms <- design$terms
  offsets <- as.list(attr(terms, "variables"))[attr(terms, "offset") + 1]
  lone <- if (length(offsets) == 1 && !isTRUE(design$loose_offset)) offsets[[1]][[2]]
  is_log <- length(lone) == 2 && identical(lone[[1]], quote(log))
  exposure <- if (is_log) deparse1(if (is.call(lone[[2]])) call("(", lone[[2]]) else lone[[2]])
  stratum <- toString(vapply(design$strata, deparse1, ""))
  c(
    strata = if (nzchar(stratum)) free_name(c(stratum, "(strata)"), taken),
    exposure = if (!is.null(tables$offset) && has_counts(settings)) {
      free_name(c(exposure, "(exposure)"), taken)
    }
  )
}

has_counts <- function(settings) {
  given <- given_family(settings)
  families <- lapply(if (is_by_response(given)) given else list(given), one_family)
  any(vapply(families, is_kind, NA, "count"))
}

# Tables with their strata and offset in the columns that `names` has for them. Any other offset is
# taken from the responses.
with_marks <- function(tables, names, stratum = NULL) {
  if (!is.null(stratum)) tables <- with_mark(tables, names["strata"], stratum)
  if ("exposure" %in% names(names)) {
    tables <- with_mark(tables, names["exposure"], exp(tables$offset))
    tables$offset <- NULL
  } else if (!is.null(tables$offset) && !is.null(tables$y)) {
    values <- tables$y$values
    if (length(tables$y$marks) > 0 || any(vapply(as.data.frame(values), is_text, NA))) {
      refuse_offset()
    }
    tables$y$values <- values - tables$offset
  }
  tables
}

with_mark <- function(tables, name, values) {
  if (is.null(y <- tables$y)) {
    tables$x <- with_column(tables$x, name, values)
    return(tables)
  }
  owners <- if (names(name) == "strata") names(y$marks) else y$names
  if (length(owners) == 0) {
    abort("strata() is for a Surv(). Make the stratum a factor, and list it in covariates.")
  }
  for (owner in owners) {
    if (names(name) %in% names(y$marks[[owner]])) abort("Give the strata in one place.")
    y$marks[[owner]] <- c(y$marks[[owner]], name)
  }
  tables$y <- with_column(y, name, values)
  tables
}

with_column <- function(table, name, values) {
  table$values <- as.data.frame(table$values)
  table$values[[ncol(table$values) + 1]] <- values
  table$names <- c(table$names, unname(name))
  if (length(table$codes) > 0) table$codes <- c(table$codes, list(NULL))
  table
}

# glmnet's `offset` or `newoffset`, for tables that come from no formula.
with_offset <- function(data, offset, is_count = TRUE) {
  if (is.null(offset)) {
    return(data)
  }
  if (!is_count) abort("With x and y, only counts take an offset. Subtract it from a number in y.")
  if (data$joined) abort("With a list of tables, give the exposure in event_count().")
  if (!is.numeric(offset)) abort("An offset must be numbers.")
  leading_table(offset, data, "The offset")
  data$offset <- as.vector(if (is.null(data$y)) offset else along_y(offset, data))
  with_marks(data, c(exposure = "(exposure)"))
}

refuse_offset <- function() {
  abort(paste(
    "An offset needs responses that are all counts, or all continuous. Give one count its own by",
    "event_count(exposure), or make the offset a predictor and list it in covariates."
  ))
}

has_offset <- function(fit) isTRUE(fit$loose_offset) || !is.null(attr(fit$design$terms, "offset"))

# Python sees a continuous response less its offset, so its answers would be about that difference.
refuse_subtracted_offset <- function(fit) {
  if (has_offset(fit) && all(fit$families == "continuous")) {
    abort(paste(
      "This would describe the response less its offset. If that is wanted, fit the difference, as",
      "in I(y - baseline) ~ a + b. If not, make the offset a predictor and list it in covariates."
    ))
  }
}

# Rows that follow one another in time are one subject's, whose predictors must then stay the same.
refuse_changing_predictors <- function(data, families) {
  late <- Filter(\(family) is.list(family) && !is.null(family$entry), families)
  for (name in names(late)) {
    at <- match(c(late[[name]]$entry, name), data$y$names)
    if (anyNA(at) || data$joined) next
    times <- as.data.frame(data$y$values)[at]
    who <- subjects_over_time(data, times[[1]], times[[2]])
    rows <- order(who, times[[1]])
    again <- which(duplicated(who[rows]))
    follows <- times[[1]][rows[again]] >= times[[2]][rows[again - 1]]
    x <- as.data.frame(data$x$values)[rows_of_y(data, data$x$ids)[rows], , drop = FALSE]
    changes <- vapply(x, \(column) any(column[again] != column[again - 1], na.rm = TRUE), NA)
    if (all(follows, na.rm = TRUE) && any(changes)) {
      abort(sprintf(
        "Time-varying predictors cannot be fitted, and %s between a subject's rows of '%s'. %s",
        paste(quoted(data$x$names[changes]), "can change"), name,
        "Keep one row per subject, with the values at entry or at a landmark time."
      ))
    }
  }
}

# With no ids or groups, tmerge() still shows in that most late rows start as the one above stops.
subjects_over_time <- function(data, start, stop) {
  if (anyDuplicated(data$y$ids) > 0) {
    return(data$y$ids)
  }
  if (!is.null(data$rows$groups)) {
    return(along_y(data$rows$groups, data))
  }
  goes_on <- (start == c(NA, stop[-length(stop)])) %in% TRUE
  is_split <- sum(goes_on) > sum(start > min(start, na.rm = TRUE), na.rm = TRUE) / 2
  cumsum(!(goes_on & is_split))
}
