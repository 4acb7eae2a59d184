# A formula's design as text for a model file. Loading it can run only the functions below.

formula_functions <- list(
  base = c(
    "~", "+", "-", "*", "/", "^", ":", "(", "<", ">", "<=", ">=", "==", "!=", "&", "|", "!", "%in%",
    "c", "list", "cbind", "I", "abs", "exp", "log", "log1p", "log2", "log10", "sqrt", "round",
    "pmin", "pmax", "ifelse", "is.na", "factor", "as.factor", "ordered", "as.numeric", "cut",
    "scale", "numeric", "character", "integer"
  ),
  stats = c("poly", "relevel", "offset"), splines = c("ns", "bs"), survival = c("Surv", "strata")
)

# The functions that some code calls and that a file may not.
forbidden_calls <- function(code, allowed = formula_functions) {
  if (!is.call(code)) {
    return(NULL)
  }
  head <- deparse1(code[[1]])
  qualified <- unlist(Map(paste0, names(allowed), "::", allowed))
  inner <- unlist(lapply(as.list(code)[-1], forbidden_calls, allowed))
  unique(c(setdiff(head, c(unlist(allowed), qualified)), inner))
}

checked_code <- function(text, allowed = formula_functions) {
  code <- str2lang(text)
  if (length(calls <- forbidden_calls(code, allowed)) > 0) {
    abort(sprintf("A model file's formula cannot call %s.", quoted(calls)))
  }
  code
}

# The names of data go in as attributes, since deparse() garbles one that holds a backtick.
exactly <- function(value) {
  names <- if (is.language(value)) "niceNames" else "showAttributes"
  control <- c("keepNA", "keepInteger", "digits17", names)
  deparse1(value, backtick = TRUE, control = control)
}

# NULL, with a warning, if the design could not be read back.
design_to_text <- function(fit) {
  design <- fit$design
  if (is.null(terms <- design$terms)) {
    return(NULL)
  }
  variables <- as.list(attr(terms, "variables"))[-1]
  design$variables <- union(design$variables, as.character(Filter(is.name, variables)))
  plain <- design[setdiff(names(design), c("terms", "strata", "contrasts"))]
  contrasts <- as.list(design$contrasts)[names(design$levels)]
  text <- exactly(list(
    design = plain, value_labels = fit$value_labels, classes = attr(terms, "dataClasses"),
    formula = exactly(stats::formula(terms)), predvars = exactly(attr(terms, "predvars")),
    variables = exactly(attr(terms, "variables")), strata = lapply(design$strata, exactly),
    contrasts = Map(contrast_columns, design$levels, contrasts)
  ))
  tryCatch(
    {
      stopifnot(identical(labels(design_from_text(text)$design$terms), labels(terms)))
      text
    },
    error = function(error) {
      remedy <- "After loading, pass its columns ready made. Or use saveRDS()."
      warning(paste("The formula is not saved.", conditionMessage(error), remedy), call. = FALSE)
      NULL
    }
  )
}

# As numbers, since a contrast's name would be called as a function.
contrast_columns <- function(levels, contrast) {
  each <- list(level = factor(levels, levels, exclude = NULL))
  values <- stats::model.matrix(~level, each, list(level = contrast %or% "contr.treatment"))
  list(names = sub("^level", "", colnames(values)[-1]), values = as.vector(values[, -1]))
}

design_from_text <- function(text) {
  literal <- c("list", "c", "-", ":", "character", "numeric", "integer", "logical")
  scope <- list2env(mget(literal, baseenv()), parent = emptyenv())
  scope$structure <- function(value, names) stats::setNames(value, names)
  saved <- eval(checked_code(text, list(base = ls(scope))), scope)
  scope <- new.env(parent = baseenv())
  for (package in names(formula_functions)) {
    for (name in intersect(formula_functions[[package]], all.names(str2lang(saved$formula)))) {
      scope[[name]] <- getExportedValue(package, name)
    }
  }
  formula <- structure(checked_code(saved$formula), class = "formula", .Environment = scope)
  design <- saved$design[setdiff(names(saved$design), "strata")]
  predvars <- checked_code(saved$predvars)
  design$terms <- terms_in_order(formula, checked_code(saved$variables), predvars)
  attr(design$terms, "dataClasses") <- saved$classes
  design$strata <- if (length(saved$strata) > 0) lapply(saved$strata, checked_code)
  design$contrasts <- lapply(saved$contrasts, function(each) {
    matrix(as.double(each$values), ncol = length(each$names), dimnames = list(NULL, each$names))
  })
  used <- unlist(lapply(c(formula[[2]], predvars, design$strata), all.vars))
  if (length(loose <- setdiff(used, c(design$variables, "T", "F", "pi"))) > 0) {
    abort(sprintf("It reads %s from the workspace.", quoted(loose)))
  }
  list(design = design, value_labels = saved$value_labels)
}

# The order of the variables names the products, and a simplified formula has lost it. A term that
# is added and taken away again restores it.
terms_in_order <- function(formula, variables, predvars) {
  written <- function(calls) vapply(as.list(calls), exactly, "")
  inner <- Filter(\(code) !startsWith(exactly(code), "offset("), as.list(variables)[-(1:2)])
  every <- Reduce(\(left, right) call(":", left, right), inner)
  padded <- formula
  padded[[3]] <- call("+", call("-", every, every), formula[[3]])
  terms <- stats::terms(padded)
  terms[[3]] <- formula[[3]]
  places <- match(written(attr(terms, "variables")), written(variables))
  structure(terms, predvars = predvars[places])
}
