# The boundary: every computation goes through call_python().

session <- new.env()

call_python <- function(operation, ...) {
  reply <- transport()(operation, list(...))
  # rpy2 answers NULL when Python fails outside the boundary's own handler.
  if (is.null(reply)) abort("Python stopped without an answer.", "multidiscom_setup_error")
  for (raised in from_python(reply$warnings)) warning(as_condition(raised))
  error <- from_python(reply$error)
  if (!is.null(error)) stop(as_condition(error))
  from_python(reply$value)
}

as_condition <- function(raised) {
  structure(list(message = raised$message, call = NULL), class = c(raised$classes, "condition"))
}

abort <- function(message, class = "multidiscom_input_error") {
  stop(errorCondition(message, class = c(class, "multidiscom_error")))
}

quoted <- function(items) {
  more <- if (length(items) > 8) sprintf(" and %d more", length(items) - 8)
  paste0(paste(sQuote(utils::head(items, 8), FALSE), collapse = ", "), more)
}

# A misspelt argument must not be dropped in silence.
refuse_dots <- function(...) {
  if (...length() > 0) abort(sprintf("Unused arguments: %s.", quoted(...names() %or% "unnamed")))
}

one_of <- function(value, choices, name) {
  found <- if (is.character(value) && length(value) == 1) pmatch(value, choices) else NA
  if (is.na(found)) abort(sprintf("%s must be one of %s.", name, quoted(choices)))
  choices[found]
}

`%or%` <- function(value, fallback) if (is.null(value)) fallback else value

# r_bridge.attach() sets the option when Python embeds R. Otherwise R embeds Python.
transport <- function() {
  getOption("multidiscom.transport") %or% session$transport %or% {
    session$transport <- connect()
  }
}

# A function of the Python library: `converted` arguments as they are, then settings by name.
call_library <- function(name, converted = list(), ...) {
  settings <- lapply(named_settings(list(...)), to_python)
  call_python("call", name = name, arguments = c(converted, settings))
}
