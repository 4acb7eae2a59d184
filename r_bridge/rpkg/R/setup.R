# Finding, starting and installing the Python that does the computation.

virtualenv <- "r-multidiscom"

# R runs this line once, in the package's source folder, while it installs the package.
installed_from <- normalizePath("../..", winslash = "/", mustWork = FALSE)

#' Set up the Python that multidiscom computes with
#'
#' Run it once after installing or upgrading the R package. It makes a private Python environment,
#' `r-multidiscom` under [reticulate::virtualenv_root()], and changes no other Python. It needs the
#' internet, and Python 3.11 or newer somewhere on the machine.
#'
#' The Python package of multidiscom is taken from where the R package came from: the tarball, the
#' git commit or the folder. Only the libraries that it builds on come from PyPI.
#'
#' @param source Another source: the project's folder, a wheel, or a URL that pip takes, such as
#'   `"git+https://host/multidiscom.git"`.
#' @return The path of the environment's Python, invisibly.
#' @examples
#' \dontrun{
#' install_multidiscom()
#' }
#' @export
install_multidiscom <- function(source = NULL) {
  requirements <- tempfile(fileext = ".txt")
  on.exit(unlink(requirements))
  # Given a URL, pip asks no registry for this name.
  writeLines(paste("multidiscom[files] @", as_url(source %or% own_source())), requirements)
  tryCatch(fill_virtualenv(requirements), error = function(error) {
    setup_error(
      "%s\nMend the cause shown above, then run install_multidiscom() again.",
      conditionMessage(error)
    )
  })
  python <- reticulate::virtualenv_python(virtualenv)
  if (reticulate::py_available()) {
    message("Installed. Restart R, because it has already started a Python.")
  } else if (chosen_python() != python) {
    message(sprintf(
      "Installed, but R is told to use %s. To change that, put MULTIDISCOM_PYTHON=%s %s",
      chosen_python(), python, "in ~/.Renviron, unset RETICULATE_PYTHON, and restart R."
    ))
  } else {
    transport()
    message("multidiscom is ready.")
  }
  invisible(python)
}

fill_virtualenv <- function(requirements) {
  # What a failed attempt left may have no pip, or be built on a Python that will not do.
  upgrading <- has_package(reticulate::virtualenv_python(virtualenv))
  if (!upgrading) {
    reticulate::virtualenv_create(virtualenv, version = ">=3.11", packages = FALSE, force = TRUE)
  }
  install <- function(...) {
    reticulate::virtualenv_install(virtualenv, requirements = requirements, pip_options = c(...))
  }
  # pip would keep an earlier wheel that has the same version number.
  if (upgrading) install("--force-reinstall", "--no-deps")
  install()
}

own_source <- function(description = utils::packageDescription("multidiscom")) {
  wheel <- list.files(system.file("python", package = "multidiscom"), "\\.whl$", full.names = TRUE)
  clone <- if (file.exists(file.path(installed_from, "r_bridge", "rpkg", "DESCRIPTION"))) {
    installed_from
  }
  sources <- c(wheel, remote_source(description), clone)
  if (length(sources) == 0) {
    setup_error(paste(
      "This copy of the R package does not say where its Python package is. Get the project's",
      "source, and run install_multidiscom(\"path/to/that/folder\")."
    ))
  }
  sources[1]
}

# What remotes and pak record of an install.
remote_source <- function(description) {
  field <- function(name) description[[paste0("Remote", name)]]
  commit <- paste0("@", field("Sha") %or% field("Ref") %or% "HEAD")
  switch(field("Type") %or% "none",
    git = ,
    git2r = ,
    xgit = {
      # git also takes user@host:path, which is not a URL.
      address <- sub("^([^/@]+@[^/:]+):", "ssh://\\1/", field("Url"))
      # Older versions of pip need a host here.
      paste0("git+", sub("^file:///", "file://localhost/", as_url(address)), commit)
    },
    github = if (identical(field("Host"), "api.github.com")) {
      sprintf("git+https://github.com/%s/%s%s", field("Username"), field("Repo"), commit)
    },
    url = if (!is.null(field("Subdir"))) field("Url"),
    local = if (!is.null(field("Url"))) sub("[/\\]r_bridge[/\\]rpkg[/\\]?$", "", field("Url"))
  )
}

as_url <- function(source) {
  if (!is.character(source) || length(source) != 1 || grepl("[\r\n]", source)) {
    setup_error("source must be one path or URL, as in install_multidiscom(\"path/to/folder\").")
  }
  if (grepl("^[a-z+]+://", source)) {
    return(source)
  }
  if (!file.exists(source)) {
    setup_error("There is no %s. Run install_multidiscom(\"the project's folder\").", source)
  }
  parts <- strsplit(enc2utf8(normalizePath(source, winslash = "/")), "/")[[1]]
  path <- paste(utils::URLencode(parts, reserved = TRUE, repeated = TRUE), collapse = "/")
  paste0("file://", sub("^([A-Za-z])%3A", "/\\1:", path))
}

setup_error <- function(format, ...) abort(sprintf(format, ...), "multidiscom_setup_error")

connect <- function() {
  python <- chosen_python()
  tryCatch(
    {
      if (!reticulate::py_available()) start_python(python)
      python <- reticulate::py_config()$python
      installed <- reticulate::import("importlib.metadata")$version("multidiscom")
      boundary <- reticulate::import("r_bridge.boundary")
    },
    error = function(error) {
      cause <- sub("\n.*", "", conditionMessage(error))
      setup_error("The Python %s cannot run multidiscom (%s). %s", python, cause, remedy(python))
    }
  )
  own <- getNamespaceVersion("multidiscom")
  if (installed != own) {
    setup_error("multidiscom is %s in R but %s in %s. %s", own, installed, python, remedy(python))
  }
  reg.finalizer(globalenv(), end_workers, onexit = TRUE)
  boundary$call
}

# joblib's worker processes would outlive R, unless reticulate is asked to let Python exit in order.
end_workers <- function(...) {
  if (length(reticulate::import("multiprocessing")$active_children()) > 0) {
    Sys.setenv(RETICULATE_ENABLE_PYTHON_FINALIZER = "yes")
  }
}

# R can start only one Python, so one that lacks the package must not be started.
start_python <- function(python) {
  if (!has_package(python)) {
    stop(if (nzchar(Sys.which(python))) "it lacks the package" else "it does not exist")
  }
  reticulate::use_python(python, required = TRUE)
}

has_package <- function(python) {
  probe <- shQuote("import importlib.metadata as m; m.version('multidiscom')")
  suppressWarnings(system2(python, c("-c", probe), stdout = FALSE, stderr = FALSE)) == 0
}

remedy <- function(python) {
  named <- named_pythons()
  if (length(named) > 0 && !nzchar(names(named)[1])) {
    return("Install the Python package again and run: python -m r_bridge install")
  }
  paste0(
    if (length(named) > 0) sprintf("Unset %s and run ", names(named)[1]) else "Run ",
    "multidiscom::install_multidiscom()",
    if (reticulate::py_available()) ", then restart R and use multidiscom first", "."
  )
}

# By a variable, or with no name by `python -m r_bridge install`.
named_pythons <- function() {
  bound <- system.file("python-path", package = "multidiscom")
  named <- c(
    Sys.getenv(c("RETICULATE_PYTHON", "MULTIDISCOM_PYTHON")),
    if (nzchar(bound)) readLines(bound, encoding = "UTF-8")
  )
  named[nzchar(named)]
}

# Always naming a Python stops reticulate from downloading one of its own.
chosen_python <- function() {
  own <- if (reticulate::virtualenv_exists(virtualenv)) reticulate::virtualenv_python(virtualenv)
  candidates <- c(named_pythons(), own, Sys.which(c("python3", "python")), "python3")
  path.expand(unname(candidates[nzchar(candidates)][1]))
}
