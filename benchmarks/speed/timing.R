# The median of the runs after the first, as in timing.py.
timed <- function(contender, d, seconds = if (is.null(d$seconds)) 2 else d$seconds) {
  clocks <- function() c(as.numeric(Sys.time()), sum(proc.time()[1:2]))
  times <- matrix(0, 0, 2)
  while (sum(times[, 1]) < seconds) {
    finish <- NULL
    start <- clocks()
    finish <- contender(d)
    times <- rbind(times, clocks() - start)
  }
  if (nrow(times) > 1) times <- times[-1, , drop = FALSE]
  list(wall = median(times[, 1]), cpu = median(times[, 2]), answer = finish())
}
