# Rebuilds the help pages, and the built vignette that lets an install without knitr have one.
package <- normalizePath("r_bridge/rpkg")
roxygen2::roxygenise(package)

setwd(tempdir())
stopifnot(tools::Rcmd(c("build", shQuote(package))) == 0)
untar(list.files(pattern = "^multidiscom_.*\\.tar\\.gz$"))
index <- readRDS("multidiscom/build/vignette.rds")
index$R <- ""
saveRDS(index, file.path(package, "build", "vignette.rds"))
pages <- file.path("inst", "doc", index$PDF)
stopifnot(file.copy(file.path("multidiscom", pages), file.path(package, pages), overwrite = TRUE))
