# The variables of a formula that are not simply one column, so that Python can move each in all
# its terms. These are the variables and settings of multidiscom/inputs/terms.py.

# In standard deviations, for a central difference.
gradual_step <- 1e-6

# The columns that the predictors' expressions, such as log(bmi), are computed from.
inner_columns <- function(terms, data) {
  code <- predictor_code(terms)
  calls <- unlist(lapply(Filter(is.call, code), all.vars))
  if (length(calls) == 0) {
    return(list())
  }
  n <- NROW(as_input_error(eval(code[[1]], data, environment(terms))))
  values <- sapply(unique(calls), simplify = FALSE, function(name) {
    if (name %in% names(data)) data[[name]] else get0(name, environment(terms))
  })
  Filter(\(column) is.atomic(column) && is.null(dim(column)) && length(column) == n, values)
}

predictor_code <- function(terms) {
  code <- as.list(attr(terms, "predvars") %or% attr(terms, "variables"))[-1]
  code[rowSums(attr(terms, "factors")) > 0]
}

# X for the functions of inference. Only a risk needs the columns under each setting, or a variable
# that is `asked` for: a named list of values, with NULL for a variable's own.
design_to_python <- function(fit, data, arguments, asked = list()) {
  variables <- if (!is.null(data$frame)) spread_variables(fit$design, data, asked)
  if (length(variables) == 0) {
    return(arguments$X)
  }
  variables <- lapply(variables, function(variable) {
    inputs <- unlist(data$term_columns[variable$terms], use.names = FALSE)
    needed <- any(fit$families != "continuous") || variable$name %in% names(asked)
    frames <- if (needed) variable$frames()
    tables <- lapply(frames, function(frame) {
      columns <- do.call(c, unname(term_columns(fit$design, frame)[variable$terms]))
      table_to_python(list(values = list2DF(columns), names = inputs))
    })
    list(
      name = variable$name, columns = texts(inputs), labels = texts(variable$labels),
      span = variable$span, gradual = variable$gradual, tables = tables,
      values = to_python(as_vector(variable$chosen)), seen = to_python(variable$seen)
    )
  })
  list(`__kind__` = "design", model = arguments$model, X = arguments$X, variables = variables)
}

# An expression is itself a variable, unless it is a curve or shares a column with another, or
# one of its columns is asked for.
spread_variables <- function(design, data, asked) {
  frame <- data$frame
  terms <- attr(frame, "terms")
  uses <- attr(terms, "factors") > 0
  rownames(uses) <- names(frame)[seq_len(nrow(uses))]
  uses <- uses[rowSums(uses) > 0, , drop = FALSE]
  code <- stats::setNames(predictor_code(terms), rownames(uses))
  reads <- lapply(code, \(each) intersect(all.vars(each), names(data$inner)))
  apart <- c(unlist(reads)[duplicated(unlist(reads))], names(asked))
  widths <- vapply(frame[names(code)], NCOL, 1L)
  opened <- lengths(reads) > 0 & (widths > 1 | vapply(reads, \(v) any(v %in% apart), NA))
  crossed <- rowSums(uses[, attr(terms, "order") > 1, drop = FALSE]) > 0
  wholes <- lapply(names(code)[!opened & (crossed | names(code) %in% design$coded)], \(name) {
    settings <- settings_of(frame[[name]], name, asked[[name]])
    frames <- function() lapply(settings$values, \(value) replace(frame, name, list(value)))
    c(settings, list(name = name, terms = uses[name, ], frames = frames))
  })
  raws <- lapply(unique(unlist(reads[opened])), function(name) {
    own <- vapply(reads, \(v) name %in% v, NA)
    declared <- names(Filter(\(each) is_factor_of(each, name), code))
    label <- c(declared, name)[1]
    settings <- settings_of(data$inner[[name]], label, asked[[name]], length(declared) > 0)
    frames <- function() frames_at(frame, code[own], data$inner, name, settings$values)
    c(settings, list(name = name, terms = colSums(uses[own, , drop = FALSE]) > 0, frames = frames))
  })
  c(wholes, raws)
}

is_factor_of <- function(code, name) {
  makers <- c("factor", "as.factor", "ordered", "as.ordered")
  length(code) > 1 && deparse1(code[[1]]) %in% makers && identical(code[[2]], as.name(name))
}

# A factor has its levels, a number with two values has those, and any other is moved a little.
settings_of <- function(column, name, values, is_factor = FALSE) {
  seen <- sort(unique(column))
  settings <- list(labels = c(name, name), span = 1, gradual = FALSE)
  everyone <- function(values) lapply(seq_along(values), \(k) replace(column, TRUE, values[k]))
  if (NCOL(column) > 1) {
    settings$labels <- NULL
  } else if (is_factor || is_text(column)) {
    chosen <- seen[match(as.character(values %or% seen), as.character(seen))]
    if (anyNA(chosen)) abort(sprintf("The values of '%s' must be among %s.", name, quoted(seen)))
    settings$labels <- sprintf("%s[%s]", name, chosen)
    settings[c("chosen", "values")] <- list(as.character(chosen), everyone(chosen))
  } else if (length(seen) == 2 || !is.null(values)) {
    chosen <- values %or% seen
    if (is.logical(column) && all(chosen %in% 0:1)) chosen <- as.logical(chosen)
    if (is_text(chosen) || !all(is.finite(chosen)) || is.logical(column) != is.logical(chosen)) {
      abort(sprintf("The values of '%s' must be numbers that it can take.", name))
    }
    settings[c("span", "seen")] <- list(diff(range(as.double(chosen))), range(as.double(seen)))
    settings[c("chosen", "values")] <- list(as.double(chosen), everyone(chosen))
  } else {
    step <- gradual_step * if (length(seen) > 2) stats::sd(as.double(seen)) else 1
    settings[c("span", "gradual")] <- list(2 * step, TRUE)
    settings$values <- list(column - step, column + step)
  }
  settings
}

# The frame with one inner column at each of some values, or nothing if that cannot be computed.
# The settings are evaluated below the rows as they are, so that x - mean(x) keeps its mean.
frames_at <- function(frame, code, inner, name, values) {
  n <- nrow(frame)
  stacked <- lapply(inner, rep, length(values) + 1)
  stacked[[name]] <- do.call(c, c(inner[name], values))
  scope <- environment(attr(frame, "terms"))
  found <- try(suppressWarnings(lapply(code, eval, stacked, scope)), silent = TRUE)
  block <- function(k) {
    lapply(found, \(v) if (is.matrix(v)) v[k * n + 1:n, , drop = FALSE] else v[k * n + 1:n])
  }
  plain <- function(columns) lapply(columns, as.vector)
  if (is.list(found) && isTRUE(all.equal(plain(block(0)), plain(frame[names(code)]), 1e-3))) {
    lapply(seq_along(values), \(k) replace(frame, names(code), block(k)))
  }
}
