# The R side of features.py, from the project's root: Rscript features.R RESULT SECONDS FOLDER...
# It writes the CPU time of the session's first fit, and then that of each folder's job.
timed <- source("benchmarks/speed/timing.R")$value

as_family <- function(text) {
  parts <- strsplit(text, "[:=]")[[1]]
  switch(parts[1],
    survival = multidiscom::time_to_event(parts[2]),
    censored = multidiscom::censored(upper = as.numeric(parts[3])),
    text
  )
}

job_call <- function(folder) {
  job <- jsonlite::read_json(file.path(folder, "job.json"))
  table <- read.csv(file.path(folder, "data.csv"))
  x <- table[startsWith(names(table), "m")]
  y <- table[!startsWith(names(table), "m")]
  fit <- function() {
    multidiscom::cv.multidiscom(
      x, y, sub("_.*", "", names(x)),
      family = lapply(job$families, as_family), shape = job$shape, random_state = 0,
      progress = FALSE
    )
  }
  model <- if (job$use != "fit") fit()
  new <- if (job$use == "predict") read.csv(file.path(folder, "new.csv"))
  switch(job$use,
    fit = fit,
    infer = function() multidiscom::infer(model, progress = FALSE),
    stability = function() {
      multidiscom::stability_selection(model, random_state = 0, progress = FALSE)
    },
    predict = function() predict(model, new)
  )
}

cpu <- function(call, seconds) {
  contender <- function(d) {
    call()
    list
  }
  timed(contender, NULL, seconds)$cpu
}

arguments <- commandArgs(TRUE)
seconds <- as.numeric(arguments[2])
folders <- arguments[-(1:2)]
first <- cpu(job_call(folders[1]), 1e-9)
times <- vapply(folders, function(folder) {
  call <- job_call(folder)
  if (endsWith(folder, "0")) call() # on the small shape, to load its kernels and libraries
  cpu(call, seconds)
}, 0)
jsonlite::write_json(unname(c(first, times)), arguments[1], digits = NA)
