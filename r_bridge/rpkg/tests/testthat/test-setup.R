test_that("the Python package comes from the commit that the R package came from", {
  git <- function(url) remote_source(list(RemoteType = "xgit", RemoteUrl = url, RemoteSha = "f00"))
  expect_equal(git("https://host.invalid/m.git"), "git+https://host.invalid/m.git@f00")
  expect_equal(git("git@host.invalid:lab/m.git"), "git+ssh://git@host.invalid/lab/m.git@f00")
  hub <- list(
    RemoteType = "github", RemoteHost = "api.github.com", RemoteUsername = "lab", RemoteRepo = "m",
    RemoteSha = "f00"
  )
  expect_equal(remote_source(hub), "git+https://github.com/lab/m@f00")
  expect_equal(remote_source(list(RemoteType = "local", RemoteUrl = "/m/r_bridge/rpkg")), "/m")
  expect_null(remote_source(list(RemoteType = "standard")))
})

test_that("a source is always a URL, so that pip asks no registry for the name", {
  dir.create(folder <- file.path(tempfile(), "Jo's 100% #1"), recursive = TRUE)
  expect_match(as_url(folder), "^file:///.*/Jo%27s%20100%25%20%231$")
  expect_error(install_multidiscom("no_such"), "Run install", class = "multidiscom_setup_error")
})

test_that("a Python may be named from the home folder", {
  own <- Sys.getenv("RETICULATE_PYTHON")
  on.exit(Sys.setenv(RETICULATE_PYTHON = own))
  Sys.setenv(RETICULATE_PYTHON = "~/env/bin/python")
  expect_equal(chosen_python(), file.path(path.expand("~"), "env/bin/python"))
})

test_that("an environment that a failed install left is made anew, and a working one is kept", {
  dir.create(remains <- tempfile())
  file.create(file.path(remains, "pyvenv.cfg"))
  load_nhanes()
  working <- reticulate::py_exe()
  remade <- NULL
  local_mocked_bindings(virtualenv = remains)
  local_mocked_bindings(
    virtualenv_create = function(..., force = FALSE) remade <<- c(remade, force),
    virtualenv_install = function(...) NULL, .package = "reticulate"
  )
  fill_virtualenv("requirements.txt")
  expect_identical(remade, TRUE)
  local_mocked_bindings(virtualenv_python = function(...) working, .package = "reticulate")
  fill_virtualenv("requirements.txt")
  expect_identical(remade, TRUE)
})
