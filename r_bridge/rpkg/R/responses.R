# The responses: the left side of a formula, and Surv objects, which become several columns.

# as_table() for y. By response, `marks` names the columns that are read with it, by role.
as_responses <- function(y, id) {
  is_bare <- inherits(y, "Surv")
  if (is_bare) {
    rows <- rownames(y)
    y <- frame_of(list(time = structure(y, written = c(event = "status"))))
    if (!is.null(rows) && !anyDuplicated(rows)) rownames(y) <- rows
  }
  if (inherits(y, "DataFrame")) y <- as.data.frame(y, optional = TRUE)
  marks <- list()
  if (is.data.frame(y)) {
    y <- as.data.frame(y)
    for (k in which(vapply(y, inherits, NA, "Surv"))) {
      if (anyDuplicated(names(y)) > 0) {
        twice <- quoted(names(y)[duplicated(names(y))])
        abort(sprintf("Responses share the name %s. Name each: cbind(os = Surv(...), ...).", twice))
      }
      name <- names(y)[k]
      columns <- surv_columns(y[[k]], name)
      written <- attr(y[[k]], "written")
      y[[k]] <- columns$time
      for (role in names(columns)[-1]) {
        usual <- paste0(name, "_", sub("event", "status", role))
        column <- free_name(c(written[names(written) == role], usual), names(y))
        y[[column]] <- columns[[role]]
        marks[[name]] <- c(marks[[name]], stats::setNames(column, role))
      }
    }
  }
  table <- c(as_table(y, "y", "y", id), list(marks = marks))
  table$named <- table$named && !is_bare
  table
}

# list2DF() takes no column that is a matrix, as a Surv is, and in R 4.1 it drops attributes.
frame_of <- function(columns) {
  structure(columns, class = "data.frame", row.names = .set_row_names(NROW(columns[[1]])))
}

free_name <- function(wanted, taken) setdiff(c(wanted, make.unique(c(taken, wanted))), taken)[1]

# Those of y or of a fit. Earlier releases kept only the column of events.
marks_of <- function(holder) holder[["marks"]] %or% lapply(holder$events, \(name) c(event = name))

no_event <- "(censored)"

surv_columns <- function(surv, name) {
  type <- attr(surv, "type")
  if (!type %in% c("right", "counting", "mright", "mcounting")) {
    abort(sprintf(
      "Response '%s' is a Surv() of type '%s'. Only right-censored times can be fitted: %s.",
      name, type, "Surv(time, event) or Surv(start, stop, event)"
    ))
  }
  values <- unname(unclass(surv))
  last <- ncol(values)
  columns <- list(time = values[, last - 1], event = values[, last])
  if (startsWith(type, "m")) {
    causes <- attr(surv, "states")
    columns$event <- factor(columns$event, 0:length(causes), c(no_event, causes))
  }
  if (last == 3) columns$entry <- values[, 1]
  if (inherits(surv, "stratifySurv")) {
    if (length(attr(surv, "strata")) != nrow(values)) {
      abort(sprintf("Response '%s' has lost its strata. Write strata() in a formula.", name))
    }
    columns$strata <- factor(attr(surv, "strata"))
  }
  columns
}

# The names of new responses, with the columns of each Surv under the fit's names for them.
fitted_responses <- function(y, fit) {
  expected <- fit$y_columns %or% fit$responses
  if (length(y$marks) == 0) {
    return(fitted_names(y, expected, fit$named$y))
  }
  marks <- marks_of(fit)
  times <- if (y$named) names(y$marks) else setdiff(expected, unlist(marks))
  roles <- function(each) unname(lapply(each, names))
  if (!identical(roles(y$marks), roles(marks[times]))) {
    abort(sprintf("y must have the fit's responses, in the same form: %s.", quoted(fit$responses)))
  }
  own <- c(names(y$marks), unlist(y$marks))
  translated(y$names, stats::setNames(c(times, unlist(marks[times])), own))
}

is_cbind <- function(code) is.call(code) && deparse1(code[[1]]) %in% c("cbind", "base::cbind")

cbind_parts <- function(code) {
  if (is_cbind(code)) do.call(c, lapply(as.list(code)[-1], cbind_parts)) else list(code)
}

# cbind() keeps only a factor's codes and a Surv's numbers. If it would lose anything, these are its
# arguments as a data frame.
labelled_parts <- function(terms, data) {
  if (attr(terms, "response") == 0 || !is_cbind(terms[[2]])) {
    return(NULL)
  }
  code <- cbind_parts(terms[[2]])
  # model.frame() will give any warning again.
  values <- suppressWarnings(as_input_error(lapply(code, eval, data, environment(terms))))
  if (!any(vapply(values, \(v) is_text(v) || is.logical(v) || inherits(v, "Surv"), NA))) {
    return(NULL)
  }
  if (length(unique(vapply(values, NROW, 1L))) > 1) abort("The responses differ in length.")
  columns <- Map(part_columns, values, code, names(code) %or% "", USE.NAMES = FALSE)
  frame_of(do.call(c, columns))
}

# One value on a formula's left as named columns. Surv(days, died) is called days.
part_columns <- function(value, code, name = "") {
  written <- if (is.name(code)) as.character(code) else deparse1(code)
  if (inherits(value, "Surv") && grepl("^(survival::)?Surv\\(", written)) {
    given <- as.list(match.call(survival::Surv, code))
    late <- !is.null(given[["event"]]) && !is.null(given[["time2"]])
    roles <- list(event = given[["event"]] %or% given[["time2"]], entry = if (late) given[["time"]])
    attr(value, "written") <- vapply(Filter(is.name, roles), as.character, "")
    written <- deparse1(given[[if (late) "time2" else "time"]])
  }
  if (!nzchar(name)) name <- written
  if (inherits(value, "Surv") || NCOL(value) == 1) {
    return(stats::setNames(list(if (is.object(value)) value else as.vector(value)), name))
  }
  names <- colnames(value) %or% paste0(name, seq_len(ncol(value)))
  stats::setNames(as.list(as.data.frame(value)), names)
}

# `[` would drop what part_columns() has put on a Surv.
rows_of_parts <- function(parts, rows) {
  frame_of(lapply(parts, function(part) {
    if (!inherits(part, "Surv")) {
      return(part[rows])
    }
    kept <- attributes(part)[names(attributes(part)) %in% c("type", "class", "states", "written")]
    kept$strata <- attr(part, "strata")[rows]
    do.call(structure, c(list(unclass(part)[rows, , drop = FALSE]), kept))
  }))
}

# cbind() leaves an expression such as log(y) without a name.
response_columns <- function(terms, frame) {
  y <- frame[[1]]
  if (!is.null(attr(frame, "responses"))) {
    return(attr(frame, "responses"))
  }
  if (inherits(y, "Surv")) {
    return(frame_of(part_columns(y, terms[[2]])))
  }
  if (is.null(dim(y)) || (ncol(y) == 1 && is.null(colnames(y)))) {
    return(stats::setNames(as.data.frame(frame)[1], names(frame)[1]))
  }
  written <- if (is_cbind(terms[[2]])) vapply(as.list(terms[[2]])[-1], deparse1, "")
  if (length(written) == ncol(y)) {
    names <- colnames(y) %or% character(ncol(y))
    colnames(y) <- ifelse(nzchar(names), names, written)
  }
  rownames(y) <- NULL
  y
}

# A model frame with the arguments of cbind() in place of its matrix of codes.
with_labelled_responses <- function(frame) {
  if (is.null(parts <- attr(frame, "responses"))) {
    return(frame)
  }
  structure(frame_of(c(parts, frame[-1])), row.names = attr(frame, "row.names"))
}
