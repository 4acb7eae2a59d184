# From a model frame to the columns of model.matrix().
#
# A factor with treatment contrasts reaches Python whole, so that Python knows its columns belong
# together and a model file takes raw tables. model.matrix() expands every other term.

# The `levels` and `contrasts` of the factors that R expands, and those `coded` by other contrasts.
factor_coding <- function(frame, contrasts) {
  uses <- attr(attr(frame, "terms"), "factors") > 0
  variables <- as.list(frame)[seq_len(nrow(uses))]
  categorical <- rowSums(uses) > 0 & vapply(variables, function(v) is_text(v) || is.logical(v), NA)
  factors <- Map(as_factor, variables[categorical], names(variables)[categorical])
  if (length(contrasts) != length(intersect(names(contrasts), names(factors)))) {
    abort(sprintf("contrasts must be a list named by factors, among %s.", quoted(names(factors))))
  }
  contrasts <- Map(function(column, name) {
    given <- contrasts[[name]] %or% attr(column, "contrasts")
    given %or% getOption("contrasts")[[1 + is.ordered(column)]]
  }, factors, names(factors))
  coded <- !vapply(contrasts, function(kind) identical(unname(kind), "contr.treatment"), NA) |
    vapply(factors, function(column) anyNA(levels(column)), NA)
  crossed <- rowSums(uses[categorical, attr(attr(frame, "terms"), "order") > 1, drop = FALSE]) > 0
  list(
    levels = lapply(factors[coded | crossed], levels), contrasts = contrasts[coded | crossed],
    coded = names(factors)[coded]
  )
}

# Each term's columns, by name.
term_columns <- function(design, frame) {
  terms <- attr(frame, "terms")
  variable <- apply(attr(terms, "factors") > 0, 2, which.max)
  whole <- attr(terms, "order") == 1 & vapply(frame, NCOL, 1L)[variable] == 1 &
    !names(frame)[variable] %in% design$coded
  if (!all(whole)) expanded <- expand_terms(design, frame)
  values <- as.list(frame)
  columns <- lapply(seq_along(whole), function(term) {
    if (whole[term]) {
      return(lapply(values[variable[term]], whole_column))
    }
    own <- as.list(as.data.frame(expanded[, attr(expanded, "assign") == term, drop = FALSE]))
    # A blank basis has no names of its own.
    fitted <- design$term_columns[[labels(terms)[term]]]
    if (length(fitted) == length(own) && all(is.na(unlist(own)))) names(own) <- fitted
    own
  })
  stats::setNames(columns, labels(terms))
}

# As in lm(), text is a factor in the order of the locale, and a date is a number.
whole_column <- function(column) {
  column <- drop(plain_column(column))
  if (is.character(column)) {
    return(factor(column))
  }
  if (inherits(column, c("Date", "POSIXct", "difftime"))) as.double(column) else column
}

expand_terms <- function(design, frame) {
  terms <- attr(frame, "terms")
  classes <- attr(design$terms, "dataClasses")
  for (name in setdiff(names(frame), names(design$levels))) {
    column <- frame[[name]]
    if (!isTRUE(classes[name] == "numeric")) {
      # Python expands this factor.
      if (is_text(column)) frame[[name]] <- numeric(nrow(frame))
    } else if (is_text(column) && !all(is.na(column))) {
      abort(sprintf("'%s' held numbers in the fit, but now holds text. Convert it.", name))
    } else if (!is.double(column) || is.object(column)) {
      frame[[name]] <- as.double(plain_column(column))
    }
  }
  for (name in names(design$levels)) {
    frame[[name]] <- with_levels(frame[[name]], design$levels[[name]], name)
  }
  # Fits of the first release have no contrasts, and used treatment indicators throughout.
  contrasts <- design$contrasts %or% lapply(design$levels, function(levels) "contr.treatment")
  as_input_error(stats::model.matrix(terms, frame, if (length(contrasts) > 0) contrasts))
}

with_levels <- function(column, levels, name) {
  column <- as.character(plain_column(column))
  if (length(unseen <- setdiff(column, c(levels, NA))) > 0) {
    abort(sprintf(
      "Column '%s' has levels that the fit never saw: %s. Use one of %s, or NA.",
      name, quoted(unseen), quoted(levels)
    ))
  }
  factor(column, levels, exclude = NULL)
}
