# The responses: the left side of a formula, and Surv objects, which become two columns.

# as_table() for y. `events` names the column that marks each survival time's events.
as_responses <- function(y, id) {
  is_bare <- inherits(y, "Surv")
  if (is_bare) {
    rows <- rownames(y)
    y <- frame_of(list(time = with_event_name(y, "status")))
    if (!is.null(rows) && !anyDuplicated(rows)) rownames(y) <- rows
  }
  if (inherits(y, "DataFrame")) y <- as.data.frame(y, optional = TRUE)
  events <- NULL
  if (is.data.frame(y)) {
    y <- as.data.frame(y)
    for (k in which(vapply(y, inherits, NA, "Surv"))) {
      if (anyDuplicated(names(y)) > 0) {
        twice <- quoted(names(y)[duplicated(names(y))])
        abort(sprintf("Responses share the name %s. Name each: cbind(os = Surv(...), ...).", twice))
      }
      name <- names(y)[k]
      values <- right_censored(y[[k]], name)
      wanted <- c(attr(y[[k]], "event_name"), paste0(name, "_status"))
      event <- setdiff(c(wanted, make.unique(c(names(y), wanted))), names(y))[1]
      y[[k]] <- unname(values[, 1])
      y[[event]] <- unname(values[, 2])
      events[name] <- event
    }
  }
  table <- c(as_table(y, "y", "y", id), list(events = events))
  table$named <- table$named && !is_bare
  table
}

# list2DF() takes no column that is a matrix, as a Surv is, and in R 4.1 it drops attributes.
frame_of <- function(columns) {
  structure(columns, class = "data.frame", row.names = .set_row_names(NROW(columns[[1]])))
}

with_event_name <- function(surv, name) structure(surv, event_name = name)

right_censored <- function(surv, name) {
  if (!identical(attr(surv, "type"), "right")) {
    abort(sprintf(
      "Response '%s' is a Surv() of type '%s'. Only right-censored times can be fitted: %s.",
      name, attr(surv, "type"), "Surv(time, event), with a logical or 0/1 event"
    ))
  }
  if (inherits(surv, "stratifySurv")) {
    abort(sprintf(
      "Response '%s' has strata, which cannot be fitted. %s", name,
      "Give a plain Surv(), make the stratum a factor in x, and list it in covariates."
    ))
  }
  unclass(surv)
}

# The names of new responses, with the events of each Surv under the fit's name for them.
fitted_responses <- function(y, fit) {
  expected <- fit$y_columns %or% fit$responses
  if (length(y$events) == 0) {
    return(fitted_names(y, expected, fit$named$y))
  }
  times <- if (y$named) names(y$events) else setdiff(expected, fit$events)
  if (length(times) != length(y$events) || !all(times %in% names(fit$events))) {
    abort(sprintf("y must have the fit's responses, in the same form: %s.", quoted(fit$responses)))
  }
  translated(y$names, stats::setNames(c(times, fit$events[times]), c(names(y$events), y$events)))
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
    event <- given[["event"]] %or% given[["time2"]]
    if (is.name(event)) value <- with_event_name(value, as.character(event))
    written <- deparse1(given[["time"]])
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
    kept <- attributes(part)[intersect(c("type", "class", "event_name"), names(attributes(part)))]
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

without_offset <- function(y, offset) {
  if (is.data.frame(y) && any(vapply(y, \(v) is_text(v) || inherits(v, "Surv"), NA))) {
    refuse_offset()
  }
  y - offset
}

refuse_offset <- function() {
  abort("Only continuous responses take an offset. Make it a predictor, and list it in covariates.")
}
