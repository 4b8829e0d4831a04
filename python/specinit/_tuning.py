"""The costs and thresholds that steer the solvers, each with its unit and its origin.

Each section says where its numbers came from, unless a number says otherwise:

- Costs are rough estimates for AMD Zen cores. They choose between routes to one answer, and need
  to be right only to about a factor of two. `python benchmarks/run.py costs` sets them beside
  timings on the machine at hand, and docs/benchmarks.md has one such table.
- Budgets are round numbers that bound memory or time.
- Thresholds "by trial" are round numbers that did well on the tests and benchmarks. None is a
  proven optimum.

tests/ablations.py names, for each heuristic, a test that fails without it. The kernel's own costs
are in cpp/base/tuning.hpp. The quadrature's tolerances stand beside its equations.
"""

KB, MB = 1 << 10, 1 << 20

# ---- Costs, in nanoseconds of one core -----------------------------------------------------------

# To read one byte of a row. "int16" is for each byte that the row would have in single precision.
READ_COST = {
    "int16": 0.02,
    "bytes": 0.03,
    "memory": 0.04,
    "strided": 0.068,
    "generator": 0.09,
    "conversion": 0.4,
    "disk": 1.0,
}
MULTIPLY_COST = {"avx512": 0.0025, "avx2": 0.005, "baseline": 0.014}  # a real multiply-add, a byte
# A block of this many vectors is used once a read hides this many vectors' arithmetic.
BLOCK_SIZES = (8, 12), (4, 4), (2, 0)
INT16_ROW_COST = 7.0  # for the scale of each row
INT16_SLOWDOWN = 1.1  # a factor, for widening the integers
SPARSE_ROW_COST = 10.0  # for each row, and in D for each entry too
SPARSE_ENTRY_COST = 1.5  # for each stored real, in a product
SPARSE_PAIR_COST = 0.5  # for each pair of stored reals in a row, in D
FFT_ROW_COST = 15.0  # for each measurement, there and back
FFT_COLUMN_SHARE = 0.6  # of a product, for each column of D
OPAQUE_ROW_COST = 20.0  # a guess, since nothing is known of such an operator
OPAQUE_CALL_COST = 2e4  # for each call, through SciPy's checks
OPAQUE_COLUMN_SHARE = 0.3  # of a product, for each column of D, which come in blocks
NETWORK_COST = 2.0  # for each byte sent between Dask workers on one machine
SPLIT_SHARE = 0.8  # of the time for a complex D, with three real products in place of four
LAPACK_COST = 0.1  # times n^3, for real entries, to find a few eigenpairs
FORMED_BYTE_COST = 0.7  # for each byte of D, to clear it and mirror it
PASS_COST = 3e4  # for each pass of an eigen-solver, in Python and in its own algebra
REFINEMENT_COST = 2e5  # for the restarts of one solve in mixed precision

# ---- Budgets for memory --------------------------------------------------------------------------

MEMORY_SHARE = 1 / 8  # of the limit, for any one array that only saves time
CHUNK_BYTES = 16 * MB  # of a file, or of an array that is converted, at a time
MAPPED_CHUNK_BYTES = 64 * MB  # of a memory map, whose chunks are not copied
GENERATED_CHUNK_BYTES = 2048 * MB  # of a GaussianDesign. These serve only the progress bar
MOST_CHUNK_GROWTH = 8  # the factor by which a chunk may grow to hold one of the file's own
LOADED_BYTES = 1 * MB  # a file up to this size is read once, and kept
STREAMED_COPY_BYTES = 32 * MB  # for a 16-bit copy. Whoever streams A wants it kept out of memory
MOST_STORED_BYTES = 256 * MB  # for the entries of an opaque operator
BLOCK_ENTRIES = 1 << 21  # of a block of unit vectors, or of its image
DASK_CHUNK_BYTES = 256 * MB  # for a chunk that has to be joined into whole rows
DASK_FAN_IN = 8  # partial sums that one task holds
WAITING_ROWS = 1024, 4096  # the least and most room for small batches in an accumulator
WAITING_ENTRIES = 1 << 17  # that room, within those bounds
WAITING_DENSITY = 0.1  # sparser batches wait as they are, if their rows have at least
LEAST_SPARSE_COLUMNS = 100  # this length
BATCH_NUMBERS = 100  # what the objects of one such batch weigh
MOST_SEEN = 256  # measurements that an accumulator keeps, to compare its T with another's
TRIAL_ROWS_AT_ONCE = 1 << 16  # measured at a time in a simulated trial
PARALLEL_TRIAL_BYTES = 1.2e9  # for all the trials that run side by side
ROWS_PER_TASK = 200_000  # of the trials that one task runs: a few milliseconds

# ---- Forms of A. Break-even points, by trial -----------------------------------------------------

WORTHWHILE_COPY = 0.7  # the most that a copy's product may cost, over the original's
LEAST_COPIED_COLUMNS = 64  # shorter rows are bound by their overheads
LEAST_COPY_BYTES = 64 * KB  # smaller matrices stay in the fast caches as they are
MOST_COLUMNS_STORED = 64  # of an opaque operator. Recovery takes more products than this
MOST_COLUMNS_STORED_FOR_D = 1500  # beyond it, accumulating costs more than n fast adjoints
LEAST_MATMAT_COLUMNS = 4  # checking an operator's matmat costs one more product
FFT_GROUP_ENTRIES = 1 << 14  # small patterns are transformed together, up to this many entries
LEAST_THREADED_FFT = 1 << 15  # entries of all patterns, below which threads do not pay
LEAST_PADDED_FFT = 1024  # entries of a pattern, below which it fits the first cache anyway

# ---- Norms of an opaque operator, from random probes. By trial -----------------------------------

FIRST_PROBES = 4  # products
MOST_PROBED_REALS = 24  # for each norm, which leaves a relative error of 30%
PROBE_SCATTER = 1.3  # equal norms are assumed below this multiple of the scatter by chance,
PROBE_OUTLIER = 10.0  # unless some estimate exceeds this multiple of their mean
MATMAT_AGREEMENT = 1e-4  # relative, with matvec. Single precision's rounding is well below it

# ---- Rounding, as relative errors ----------------------------------------------------------------

# In unit roundoffs of the size of a sum. They were measured against double precision for n from 3
# to 1500, over means, units and weights. Where the size exceeded the eigenvalue, errors were below
# 1.5 in a product, and mostly below 3 in a formed D. Two-valued entries and weights reached 10, so
# those can miss the tolerance by a factor of 3. To cover them would send clean data to double.
PRODUCT_ROUNDOFFS, SUM_ROUNDOFFS = 2, 4
LONG_DOT_PRODUCT = 1e4  # the n at which that error has doubled, from the same measurements
INT16_ERROR = 3e-5  # 2^-15, the spacing of 16-bit integers over their range
SINGLE_FFT_ERROR = 3e-7  # five unit roundoffs
MASK_RANGE = 1e6  # of masks in single precision, whose sums of squares then stay far inside 1e38
# Of the greatest eigenvalue of a Gram matrix: 16 roundoffs in single precision, 900 in double.
SINGLE_GRAM_ROUNDING, DOUBLE_GRAM_ROUNDING = 1e-6, 1e-13
DOUBLE_PIVOT_PER_COLUMN = 2.0**-48  # 32 times LAPACK's own default for pivoted Cholesky

# ---- Default tolerances and steps. The manual states these ---------------------------------------

SINGLE_EIGEN_TOL, DOUBLE_EIGEN_TOL = 1e-4, 1e-6
SINGLE_RECOVERY_TOL, DOUBLE_RECOVERY_TOL = 1e-5, 1e-7
SINGLE_COMPLETION_TOL, DOUBLE_COMPLETION_TOL = 1e-6, 1e-8
WIRTINGER_STEP = {"f": 0.1, "c": 0.2}  # over |x|^2, for real and for complex signals
# Over sigma_1. The first is from Theorem 8.2 of Ma, "Generic analysis of local convergence". The
# second is by trial, since that of his Theorem 8.10 is far too small to use.
SENSING_STEP, COMPLETION_STEP = 1 / 3, 0.4

# ---- Eigen-solvers. By trial ---------------------------------------------------------------------

DEFAULT_PASSES = 3000
TIE_SHARE_OF_TOL = 0.1  # a relative gap that can be told from 0: values are better than residuals
POWER_ROUNDING_MARGIN = 4  # roundings. Power iteration cannot tell a stall, so it must reach this
LANCZOS_OVERSHOOT = 16  # in double it aims this far below rounding, and so goes on until it stalls
STALL_ROUNDOFFS = 32  # times sqrt(n): a stall below this is rounding, which each restart adds to
LAPACK_BASE_PASSES, LAPACK_PASSES_PER_COLUMN = 50, 1 / 3  # what LAPACK costs, in passes over D
LAPACK_PAIRS = 1 / 80  # of n. For more pairs than this, LAPACK beats iteration on a stored matrix
LEAST_FOR_LAPACK = 100  # n
ALL_PAIRS = 1 / 12  # of n. For more, it is quicker to find them all
GRADED = 1e3  # the ratio of column lengths from which small eigenvalues need bisection
MOST_WIDE_BLOCK, NARROW_BLOCK = 8, 3  # pairs that get a vector each, and the block for more
NARROW_SHARE = 0.3  # of the products that a wide block would take
CLUSTER = 30  # times the tolerance. So close, eigenvalues may pass for one
NEAR_MISS = 100  # the factor by which single precision's estimate of rounding may be too cautious
MILD_WHITENING = 10  # the most amplification, and spread of column norms, for low precision
NORM_PASSES = 6  # for that amplification, which is needed only roughly

# ---- Mixed precision. By trial -------------------------------------------------------------------

REFINEMENT_AIM = 0.85  # of the tolerance, so that the exact check seldom just misses
LEAST_REFINEMENT = 0.25  # each round must lower the error by this factor, or the copy is dropped
OWN_STALL = 30  # times the copy's error: a stall above this is not the copy's doing
RESIDUAL_OVER_COPY_ERROR = 4  # the least residual that descent on a copy reaches without creeping
LOW_PRECISION_ROUNDING = 1 / 30  # of the copy's error, times |D|: the least residual worth seeking
COLUMN_OVER_COPY_ERROR = 1000  # the shortest column, over the longest, that a copy may have

# ---- The route of `estimate`, in passes over A. By trial -----------------------------------------

ALWAYS_FORMED = 32  # columns. So small a D costs less than the passes in every case
GAP_PASSES, NARROWEST_RATIO = 8, 4  # passes for each digit: 1 + 8 / sqrt(max(m / n, 4))
BULK_PASSES = 10  # for each digit, if k > 1: the later eigenvalues lie close together
RESTART_PASSES = 3  # lost to the restarts of mixed precision
COPY_PASSES = 1.5  # to make the copy, and check its first answer
DIGITS_PER_REFINEMENT = 5  # each further exact pass gains this many
LEAST_MIXED_PASSES = 10  # a lower max_passes is better spent on exact ones
MODEST_MATRIX_BYTES = 32 * MB, 256 * MB  # D is formed at once only below a size in this range,
MODEST_SHARE_OF_A = 1 / 4  # which is this share of the size of A
PATIENCE_IN_FORMED_COSTS = 3  # iteration gives up after this many times the cost of forming D,
PASSES_BEFORE_MODEST, PASSES_BEFORE_LARGE = 100, 500  # but never before this many passes

# ---- Single precision in streams and trials. By trial --------------------------------------------

SINGLE_SHARE_OF_TOL = 0.7  # for a stream's rounding. The rest is for an eigenvalue that falls
BULK_COLUMNS = 16  # sampled for the size of a typical eigenvalue
TOP_SIZE_TOL, TOP_SIZE_PASSES = 0.1, 100  # for the size of the top one
LEAST_SINGLE_TRIAL = 500  # rows. Smaller trials gain nothing from it
LEAST_ROUNDED_TRIAL = 700  # columns. For fewer, forming D can be quicker than passes on a copy
HUGE_WEIGHT = 100  # times the mean size of the weights
HUGE_NEGATIVE_WEIGHT = 1000  # times the greatest weight

# ---- Phase retrieval: the plan. By trial ---------------------------------------------------------

EQUILIBRATION_ROUNDS = 3
LONG_COLUMN = 4  # times the mean squared norm: such a column calls for another round
MOST_FACTORED = 2000  # columns. Beyond it, diagonalising the Gram matrix takes over a second or so
SMALL_GRAM = 64  # columns, up to which that is quicker than Lanczos
QUICK_GRAM_PASSES, MOST_GRAM_PASSES = 40, 300  # for its least eigenvalue: on a copy, and in all
NULL_VECTOR_TOL, LOOSEST_GRAM_TOL = 4, 0.1  # the tolerance for it: min(4 / sqrt(n), 0.1)
CORRELATED = 3  # times the condition number of a random matrix: columns are whitened above it
MOST_COMPARED_ROWS = 100_000  # a budget: more rows than this are trusted to be distinct
MOST_LINKS = 1000  # a budget: longer chains of rows are trusted to reach every column

# ---- Phase retrieval: starts and descent. By trial -----------------------------------------------

LEAST_START_RATIO = 0.6  # measurements for each unknown, in T. It has a pole at 0.5
START_PASSES = 60
START_ACCURACY = 0.08  # the start's residual, over the width of the spectrum
SMOOTHING = 1.0  # times y, under both roots of the amplitude loss
LBFGS_MEMORY = 8  # pairs
SHORT_MEMORY, LONG_SIGNAL = 3, 10_000  # pairs, above this n: there they cost as much as a product
MOST_BACKTRACKS = 15  # each at least halves the step
# Relative falls of the loss.
DESCENT_STALL, NOISE_STALL, WIRTINGER_STALL = 1e-4, 1e-5, 1e-10
AMPLE_OVERSAMPLING = {"f": 2.0, "c": 1.5}  # measurements for each real unknown, for descent alone
RESTARTS, COMPLEX_RESTARTS = 6, 3  # the second are for a complex signal under a real A
SPARE_COLUMNS = 1, 1, 2, 3  # in each restart above rank 1, or under a matrix that mixes little
PROBE_STALL = 2e-2  # the stall at which they are dropped, under a matrix that mixes well
FAINT_COLUMN = 1e-4  # of the leading one's energy. Such a column is dropped if that helps
SPARE_SIZE = 0.5  # of a spare column that joins a fit, over that of a random start
LEAST_TO_WIDEN = 1.5  # measurements for each unknown of a complex signal, for a real A to try one
WIDENING_LEVEL = 1e-4  # the chance that noise alone makes a complex signal fit so much better
BETTER, FAR_BETTER = 0.8, 0.4  # shares of a rival's misfit: worth following up, and decisive
OVERPARAMETRISED_TOL = 1e-3  # the residual, and the stall, at which they are dropped
AGREEMENT = 4  # two fits agree within this many times the residual of the better one

# ---- Phase retrieval: many signals. By trial -----------------------------------------------------

PACKED_ERROR = 3e-4  # relative, of a sweep through a packed matrix (cpp/packed/packed.hpp)
PACKED_COST = 0.009  # nanoseconds for each real of A and of a projection, in such a sweep
PACKING_COST = 0.015  # nanoseconds times m n^2, for real entries, to whiten and pack A
PACKED_MEMORY_SHARE = 1 / 4  # of the limit
STEP_COST = 3e4  # nanoseconds of Python in one iteration for a single signal
TYPICAL_STEPS = 60  # that one signal takes
LEAST_BLOCK_COLUMNS = 8  # with fewer, no matrix is like a random one
LEAST_THREADED_FACTOR = 500  # columns. BLAS's threads then save as much as their spinning costs
MOST_BLOCK, LEAST_BLOCK = 256, 48  # signals. The first hides Python, the second the reading of A
BLOCK_MEASUREMENTS = 2**21  # in a block, unless that is below the least
MOST_BLOCKS_AT_ONCE = 4  # on threads of their own. Python's lock takes a fifth of each one's time
MOST_LAYER = 4096  # signals that are always read together, as one line of a large camera
READ_BYTES = 32 * MB  # of y at a time, if the file's own chunks are wider than a block

BLOCK_OVERLAP = 0.03  # the squared cosine that a random start is credited with
BLOCK_PATIENCE = 15  # steps of message passing without a gain
BLOCK_HAND_OVER = 0.07  # the unexplained share of the amplitudes' variance, where descent starts
BLOCK_STALL = 1.5e-3  # a relative fall of the loss
BLOCK_MEMORY, BLOCK_BACKTRACKS = 4, 4
ANSCOMBE = 1 / 4  # photons under both roots. Anscombe (Biometrika, 1948) has 3/8 for a known photon
STALE_OFFSET, MOST_OFFSETS = 4, 3  # times what the last fit suggests, and how often it is renewed
MINOR_STEPS = 20  # of the power method, for a new imaginary part

BLOCK_RESTARTS = 9
FEW_SIGNALS, MOST_AT_ONCE = 24, 3  # fewer signals than the first make up to so many starts at once
CREDIBLE = 0.05  # an unexplained share. False minima leave 0.2, unless the columns are correlated
WITNESSES = 12  # signals that then get two starts at first, to show the level of the noise
LIKE_NOISE = 0.2  # of that level. False minima leave 1.3 times as much or more
BLOCK_AGREEMENT = 2  # times the residual: the distance of the projections of two fits that agree
UNLIKE_NOISE, SURE_RETURNS = 3, 4  # times the median noise, and the starts that confirm such a fit
FAINT_IMAGINARY = 2  # times the residual: the share of the energy that noise may put there
SMALL_IMAGINARY = 0.15  # of the energy. The median complex signal has 0.29 under 0/1 patterns

LEAST_FRAME, MOST_DROPPED = 8, 0.25  # signals that show a frame to be dropped, and their share
HOT = 3  # mean intensities above the log(m) of them that speckle reaches. One in 20 goes beyond
HOT_QUANTILE = 0.8  # which is the same multiple of the mean for real and for complex speckle
DIM_AMPLITUDE = 0.6  # of the mean. A quarter of a speckle's amplitudes are lower
PLAIN_TAILS = 1.03  # the root mean square, over what the mean size implies. Chance adds 1 / sqrt(m)
PLAIN_BACKGROUND = 3  # standard errors of the mean residual of the dim rows
PLAIN_DIM_VARIANCE = 1.5  # over that of all rows. More is read noise

# ---- Phase retrieval: scans. By trial ------------------------------------------------------------

SAMPLED_ROWS = 4000  # on which a start is compared with chance
INFORMED = 0.8  # of a random signal's misfit: a start below this is informed
LEAST_SPREAD = 0.1  # of the rows. A Gaussian column lights 1/3 or 1/2 of them, and a fibre's 1/30
LONG_SHARE = 0.25  # of the squared norm of A. Long rows that hold less do no harm
SCAN_STALL = 1e-3  # relative. Slower gains come from dim pixels fitting noise
POOR_MODEL = 4  # times the variance of photon noise. Such a misfit is not worth a finer stall
GLOBAL_LINKS = 2  # rows, in the longest chain between two columns of a matrix that is not local
LONE_ENTRY = 40  # times the mean square of an entry: a column with one or two is shorter
UNEVEN_LIGHT = 0.02  # of the mean squared norm. Unless a column is below this, none is dim
DIM_COLUMN, LIT_QUANTILE = 1e-4, 0.75  # a dim column has this share of that quantile's squared norm
# The ridge falls by the first factor while the loss does by the second.
EASING, EASING_GAIN = 0.1, 0.5

# ---- Phase retrieval: the detector. By trial -----------------------------------------------------

MARKER_GAP = 30  # times the next value. Speckle leaves such a gap less than once in 1e9 rows
PILE_UP = 2  # times the count of the next value. Real speckle has this many zeros for each 1
LEAST_LEVELS = 10  # distinct values. Where there are fewer, each is a pile, and no fault
ROWS_FOR_PILES = 30_000  # that are sorted to find one
FLOOR_QUANTILE, HIGH_FLOOR = 0.01, 0.07  # and its share of the median. Speckle gives 0.015
AMPLITUDE_BACKGROUND = 0.15  # of the mean. Amplitudes passed for intensities show 0.3 to 0.45
UNSATURATED = 0.5  # of the saturation level: intensities that noise will not carry there
SUSPECT, OUTLIER = 3, 5.5  # standard deviations. Gaussian noise passes the second once in 3e7 rows
MODEL_ERROR = 0.15  # of an amplitude: the greatest deviation that a class may put down to A
BRIGHTNESS_CLASSES = 8  # of equal size. In smaller ones, hot pixels could be a majority
BRIGHT_ROW = 4  # times the mean intensity. Beyond it, the fit's own error grows with the amplitude
DARK_PHOTONS, DARK_SHARE = 3, 0.1  # a pixel may read 0 below these photons, or this of the median
SIGNIFICANT = 4  # standard errors, for a background or an excess of suspects
FALLING_MISS = 0.9  # the factor by which the typical residual falls in a round, while it does
MARGINAL = 0.4  # of the threshold. Rows this near it may still change sides in the last round
SETTLED_BACKGROUND = 0.2  # standard errors by which that may still change
MOST_SECANT_GAIN = 10  # times the regression's step
MISLEADING_RESIDUAL = 0.1  # of amplitudes. Above it, faults may have caused a false minimum
MOST_ROUNDS, MOST_SEARCHES = 40, 4

# ---- Phase retrieval: uniqueness. By trial -------------------------------------------------------

SINGLE_AGREEMENT, DOUBLE_AGREEMENT = 1e-5, 1e-11  # about 100 and 1e5 unit roundoffs
CHANCE_REPEATS = 0.01  # the share of rows that may pass for repeats by chance
FEW_NEIGHBOURS = 0.75  # of the columns. If one shares rows with fewer, A may be nearly in blocks
MOST_UNCHECKED = 0.02  # of the rows. More outliers may be all that measures some entry
ORTHOGONAL = 0.1  # of the range that a random matrix's Gram spectrum has below 1
AS_GOOD = 1.05  # times the loss of a noisy fit
FAINT_ENTRY = 0.1  # of the root mean square: a larger entry is always part of the signal's support
FEW_ENTRIES = 4  # under +-1 patterns, a complex signal with no more has too few equations
NUDGE = 0.3  # the relative size of a random step, from which descent should return
# The distance of two answers. A degenerate fit's is the root.
FAR_IN_ROOT_ERRORS, SURELY_FAR = 10, 0.5
LEAST_RIVAL_ITERATIONS = 1000  # for a rival, which otherwise gets as many as the answer took

# ---- Message passing. By trial -------------------------------------------------------------------

DAMPING = 0.8  # the share of each new message
VAMP_VARIANCE_RATIOS = 1e-6, 0.98  # posterior over prior: keeps extrinsic variances finite
VAMP_LEAST_VARIANCE = 1e-12  # of the mean intensity
SPECTRAL_OVERLAP, RANDOM_OVERLAP = 0.5, 0.1  # the squared cosine that a start is credited with
DIVERGED = 100  # the residual at which it is given up
HAND_OVER = 0.02  # the amplitude residual at which descent takes over
VAMP_GAIN = 0.98  # a residual below this share of the best counts as a gain
PATIENCE, SHORT_PATIENCE = 250, 15  # steps without one. The second, where descent should have done
MOST_VAMP_STEPS = 1000
RIDGE_CG_TOL, RIDGE_CG_STEPS = 1e-3, 30  # for the linear step, if the Gram matrix is not formed

# ---- Phase retrieval: noise. By trial ------------------------------------------------------------

SHORT_ROW = 0.1  # of the mean squared norm. Without such a row, equilibration amplifies nothing
LEAST_NOISE_EVIDENCE = 3  # negative or zero measurements
DIM_ROW, TOO_BRIGHT = 0.01, 200  # of the mean squared norm; times the intensity that it explains
SETTLED_NOISE = 0.3  # relative. A smaller change in offset and variance is not worth another fit
BULK_ROWS_PER_UNKNOWN = 1.5  # the longest rows, which could determine the signal alone
LONG_ROW = 100  # times the least squared norm among those: longer ones count as if they were not
LEAST_FREEDOM = 0.1  # of the measurements, for the residuals' degrees of freedom
NOISE_RIDGE = 1.0  # times the ridge of a Gaussian prior
MEAN_OVER_MEDIAN = 3  # the most for a typical intensity. It is 2.2 for a real Gaussian A
LEAST_VARIANCE = 0.05  # of a typical intensity, in the weights of the regression
LEAST_OFFSET, MOST_OFFSET = 0.1, 100  # typical intensities

# ---- Low-rank factors. By trial ------------------------------------------------------------------

FACTOR_TOL, FACTOR_PASSES = 1e-3, 100  # for a spectral start
FAINTEST_START = 1e-6  # of its top eigenvalue. A component that starts at zero would stay there
CLEAR_GAP = 3  # a singular value this many times the next, or the noise edge, stands clear of it
NEGLIGIBLE = 30  # tolerances: an exact fit drops components below this share of the matrix
GRADIENT_STALL = 1e-9  # the loss's relative fall in a step
MOST_HALVINGS = 30  # of the step of gradient descent
AT_THE_BOUND = 0.998  # of the squared radius: such a row is taken to have been clipped
RIP_STARTS, RIP_STEPS, RIP_TOL = 3, 200, 1e-6
RIP_STEP_GROWTH, RIP_STEP_CUT = 1.3, 1 / 3  # after a step that gains, and one that does not

# ---- Matrix sensing. By trial --------------------------------------------------------------------

# For each attempt: extra components, and the factor by which the threshold must fall at each step.
SENSING_ATTEMPTS = (0, 0.7), (2, 0.85), (4, 0.93)
AMPLE_SENSING = 4  # measurements for each unknown, above which one attempt is enough
THRESHOLD_RANGE = 2.5e-4, 0.25  # of the noise edge of the errors
COLD_THRESHOLD = 2.5e-3  # of that edge. Only below it can a run be said to have stalled
GAUSS_NEWTON_STALL = 1e-3  # the residual's relative fall in a step
FORCING = 0.05  # the relative tolerance of conjugate gradients
GAUSS_NEWTON_CG_STEPS, GAUSS_NEWTON_HALVINGS = 40, 8
JACOBIAN_TOL = 0.4  # for the Jacobian's least eigenvalue, which need only be told from zero

# ---- Completion: one iteration. By trial ---------------------------------------------------------

COMPLETION_START_PASSES = 4
REVIVAL_FLOOR = 0.05  # of the noise edge
MOST_MOMENTUM = 0.8
LEAST_FREE_SHARE = 0.05  # of the entries, for the residuals' degrees of freedom
LEAST_DETERMINED = 1e-3  # parameters of a component, which keeps MacKay's rule finite
FIRST_OFFSET_SHARE, LEAST_OFFSET_SHARE = 0.25, 1e-6  # the offsets' variance, over the noise
# A component is localised if it takes part in fewer rows than both this number and this share.
LOCALISED, LOCALISED_SHARE = 20, 0.1

# ---- Completion: the route. By trial -------------------------------------------------------------

EXTRA_COMPONENTS = 2
FIRST_RANK = 4  # where none is given, or the entries are too few for it
FADED, IN_USE = 0.02, 1.5  # singular values, in noise edges
ROUNDED_DATA = 1e-6  # of the top one. Rounding the data to single precision leaves less than this
VANISHED = 1e-12  # a singular value, for entries of mean square 1
STALL_WINDOW = 4  # iterations, over which the squared misfit moves by less than these shares:
EXPLORING_STALL, PRUNING_STALL = 0.03, 0.002
# After so many iterations, the last so many must have lowered the squared misfit by this factor.
LONG_PROGRESS, FORCED_PROGRESS = (100, 50, 0.98), (30, 20, 0.8)
LEAST_FOR_OFFSETS = 200  # entries
OFFSET_SIGMAS = 3  # standard deviations by which the means must stand out
NEARLY_EXACT = 0.01  # noise variance, for entries of mean square 1. Only such fits are retried
TINY_COMPLETION = 5000  # entries, below which another attempt costs next to nothing
SCARCE_ENTRIES = 3  # for each unknown
COOLING = 0.8  # the factor by which a forced noise level falls at each iteration,
DEEPEST_COOLING = 1e-3  # down to this share of the squared misfit
SYMMETRIC_MARGIN = 0.1  # of the tolerance: making a fit symmetric adds to its residual
QUICK_WALK_PASSES, FIEDLER_PASSES = 8, 200  # to look for a narrow cut, and to place it
SLOW_MIXING = 0.8  # the walk's second eigenvalue, below which no cut is narrow
