"""Numbers that only keep arithmetic finite, and memory bounded. No result should depend on them."""

TINY = 1e-300  # a divisor, where zero over zero is to be zero
ROUNDING = 1e-12  # what counts as zero in standardised units
NEGLIGIBLE = 1e-9  # the same, after a solve or a decomposition
INFINITE = 1e50  # a penalty factor that excludes a coefficient
STEP = 1e-6  # of a forward difference, in standard deviations
NUDGE = 0.01  # of a central one
BATCH_CELLS = 2**22  # in a temporary array
CACHE_CELLS = 2**18  # in one that is read several times, and so should stay in the cache
