"""Each heuristic, with a test that fails without it. To check that they all still do:

    python tests/ablations.py [name ...]

A heuristic is switched off through its number in `_tuning`, or by replacing a function.
"""

import os
import pkgutil
import subprocess
import sys
from math import inf
from pathlib import Path

PHASE = "specinit.recovery.phase.search"
PLAN = "specinit.recovery.phase.plan.PhasePlan"
COMPLETION = "specinit.recovery.completion.policy.Policy"

# A name: (what to replace, with what, the test that then fails).
ABLATIONS = {
    # The spectral method, operators and mixed precision
    "eigenvalues near zero": ("LOW_PRECISION_ROUNDING", 0, "test_a_zero_eigenvalue_can_converge"),
    "giving up a copy": ("LEAST_REFINEMENT", inf, "test_a_zero_eigenvalue_can_converge"),
    "stalls from noise": ("OWN_STALL", inf, "test_noise_never_sends_descent_to_the_exact_matrix"),
    "early recentring": ("RESIDUAL_OVER_COPY_ERROR", 0, "test_recovers_with_its_defaults"),
    "rounding of products": ("PRODUCT_ROUNDOFFS", 1e-9, "test_ties_are_reported"),
    "rounding of sums": ("SUM_ROUNDOFFS", 1e-9, "test_single_precision_data_with_hugely"),
    "converged stalls": ("STALL_ROUNDOFFS", 0, "test_ties_are_reported"),
    "overshooting": ("LANCZOS_OVERSHOOT", 1, "test_double_precision_goes_as_far_as_lapack"),
    "rounding in power iteration": ("POWER_ROUNDING_MARGIN", 0.01, "test_ties_are_reported"),
    "near misses": ("NEAR_MISS", 1e-9, "test_a_near_miss_in_single_precision_is_not_solved_again"),
    "mild whitening": ("MILD_WHITENING", inf, "test_whitening_keeps_the_vector_accurate"),
    "LAPACK for many pairs": ("LAPACK_PAIRS", 2, "test_many_pairs_of_a_stored_matrix"),
    "bisection for graded columns": ("GRADED", inf, "test_small_eigenvalues_of_graded_columns"),
    "narrow blocks": ("NARROW_BLOCK", 1000, "test_many_pairs_take_few_vectors"),
    "clusters in narrow blocks": ("CLUSTER", -1, "test_repeated_eigenvalues_among_many"),
    "waiting sparse": ("WAITING_DENSITY", 0, "test_sparse_batches_wait_as_they_are"),
    "handing over to LAPACK": ("LAPACK_BASE_PASSES", 3000, "test_a_spectrum_too_crowded"),
    "depth of weights": (
        "specinit.spectral.eigenproblem.slowness_of",
        lambda *_: 1.0,
        "test_hugely_negative_weights_go_to_lapack",
    ),
    "giving up iteration": ("PASSES_BEFORE_MODEST", 3000, "test_iteration_gives_up_later"),
    "streams in double": ("SINGLE_SHARE_OF_TOL", 1e30, "test_single_precision_data_with_hugely"),
    "huge weights": ("HUGE_WEIGHT", inf, "test_huge_weights_do_not_drown_the_rest"),
    "huge negative weights": ("HUGE_NEGATIVE_WEIGHT", inf, "test_huge_weights_do_not_drown"),
    "checking matmat": ("MATMAT_AGREEMENT", inf, "test_forms_of_A"),
    "storing an operator": ("MOST_COLUMNS_STORED", 0, "test_a_narrow_operator_is_applied_once"),
    "few probes": ("PROBE_SCATTER", 0, "test_equal_rows_of_an_opaque_operator_take_few_probes"),
    "one long row": ("PROBE_OUTLIER", inf, "test_one_long_row_of_an_opaque_operator_is_noticed"),
    "range of masks": ("MASK_RANGE", 1e300, "test_masks_beyond_the_range_of_single_precision"),
    # Phase retrieval
    "scaling columns first": ("EQUILIBRATION_ROUNDS", 0, "test_one_long_column_does_not_set"),
    "no copy of short columns": ("COLUMN_OVER_COPY_ERROR", 0, "test_one_long_column_does_not_set"),
    "whitening": ("CORRELATED", inf, "test_correlated_columns_are_whitened"),
    "smoothing": ("SMOOTHING", 0, "test_smoothing_lets_descent_succeed_alone"),
    "descent first": ("AMPLE_OVERSAMPLING", {"f": inf, "c": inf}, "test_ample_measurements_need"),
    "messages first": ("AMPLE_OVERSAMPLING", {"f": 0, "c": 0}, "test_scarce_measurements_go_to"),
    "damping": ("DAMPING", 1, "test_recovers_from_very_few_measurements"),
    "restarts": ("RESTARTS", 0, "test_coded_diffraction"),
    "agreement": ("AGREEMENT", 0, "test_noise_ends_the_search_once_two_starts_agree"),
    "a second descent": (f"{PHASE}.DiagonalGram", object, "test_noise_ends_the_search"),
    "none for diffraction": (f"{PHASE}.DiagonalGram", type(None), "test_noisy_diffraction_gets"),
    "short patience": ("SHORT_PATIENCE", 250, "test_noisy_diffraction_gets_its_second_opinion"),
    "spare columns": ("SPARE_COLUMNS", (), "test_spare_columns_get_round_false_minima"),
    "a noise model": ("MOST_ROUNDS", 0, "test_very_long_rows_are_held_back"),
    "refitting it": ("MOST_ROUNDS", 1, "test_the_noise_model_is_fitted_more_than_once"),
    "its ridge": ("NOISE_RIDGE", 0, "test_a_ridge_helps_with_few_photons"),
    "long rows": ("LONG_ROW", 1e300, "test_very_long_rows_are_held_back"),
    "bright peaks": ("MEAN_OVER_MEDIAN", inf, "test_the_noise_model_is_fitted_more_than_once"),
    "small offsets": ("LEAST_OFFSET", 0, "test_photon_counts_get_no_offset"),
    "zero counts": ("LEAST_NOISE_EVIDENCE", inf, "test_zero_counts_show_that_short_rows_are_noisy"),
    "negative values": ("LEAST_NOISE_EVIDENCE", inf, "test_negative_values_show_that_short_rows"),
    "a background": ("TOO_BRIGHT", inf, "test_a_background_shows_that_dim_rows_are_noisy"),
    "faint columns": ("FAINT_COLUMN", 0, "test_quadratic_sensing_with_too_high_a_rank"),
    # Its detectors
    "markers": ("MARKER_GAP", inf, "test_a_gap_needs_no_second_search"),
    "piles": ("PILE_UP", inf, "test_faults_cost_little"),
    "dead pixels": ("DARK_SHARE", inf, "test_faults_cost_little"),
    "dark counts": ("DARK_PHOTONS", 0, "test_clean_counts_show_no_faults"),
    "suspects": ("FALLING_MISS", 0, "test_many_mild_outliers"),
    "searching again": ("MOST_SEARCHES", 1, "test_faults_cost_little"),
    "the floor": ("HIGH_FLOOR", inf, "test_a_strong_background_does_not_prolong_the_search"),
    "the secant": ("MOST_SECANT_GAIN", 1, "test_a_background_is_fitted_in_few_rounds"),
    "rows near saturation": ("UNSATURATED", inf, "test_faults_cost_little"),
    "bright rows": ("BRIGHT_ROW", inf, "test_clean_counts_show_no_faults"),
    "a limit to that": ("MODEL_ERROR", inf, "test_many_mild_outliers"),
    "read noise": ("MOST_OFFSET", 1e-9, "test_read_noise_and_uneven_gain_show_no_faults"),
    "like brightness": (
        "BRIGHTNESS_CLASSES",
        1,
        "test_uneven_gain_is_no_outlier_where_most_pixels_are_dark",
    ),
    "amplitudes": ("AMPLITUDE_BACKGROUND", inf, "test_amplitudes_are_recognised"),
    # Its real patterns, scans and tests for uniqueness
    "a brief probe": ("PROBE_STALL", 1e-3, "test_the_probe_for_an_imaginary_part_is_brief"),
    "real if scarce": ("LEAST_TO_WIDEN", 0, "test_recovers_from_very_few_measurements"),
    "informed starts": ("INFORMED", 0, "test_an_exact_scan_is_recovered_from_a_flat_start"),
    "dim pixels": ("DIM_COLUMN", 0, "test_noise_is_not_amplified_in_dim_pixels"),
    "easing their ridge": ("EASING", 1, "test_a_strong_phase"),
    "a flat start anyway": (f"{PLAN}.is_local", False, "test_a_scan_whose_faults_hide"),
    "local rows": (f"{PLAN}.is_local", False, "test_noise_is_not_amplified_in_dim_pixels"),
    "narrow columns": ("LEAST_SPREAD", 0, "test_fibres_whose_modes_couple_weakly"),
    "a poor model": ("POOR_MODEL", inf, "test_a_wrong_probe_is_not_fitted_finely"),
    "a scan's stall": ("SCAN_STALL", 1e-5, "test_a_wrong_probe_is_not_fitted_finely"),
    "long rows from x0": ("LONG_SHARE", inf, "test_long_rows_are_held_back_from_a_good_start"),
    "few neighbours": ("FEW_NEIGHBOURS", 0, "test_a_direction_in_which_the_intensities"),
    "a nudge": ("NUDGE", 0, "test_a_direction_in_which_the_intensities"),
    "few levels": ("LEAST_LEVELS", 0, "test_exact_data_with_few_levels_show_no_saturation"),
    "an F test": ("WIDENING_LEVEL", 2, "test_chance_does_not_make_a_tiny_signal_complex"),
    "lone entries": ("LONE_ENTRY", 0, "test_a_lone_entry_in_a_small_problem"),
    "orthogonal columns": (f"{PLAN}.is_orthogonal", False, "test_fourier_magnitudes_behind"),
    "hidden entries": ("MOST_UNCHECKED", inf, "test_a_local_false_minimum_is_not_taken"),
    "divergence": ("DIVERGED", inf, "test_message_passing_that_diverges_is_given_up"),
    "a complex signal's messages": ("COMPLEX_RESTARTS", 0, "test_messages_recover_a_complex"),
    # Phase retrieval of many signals
    "blocks": ("PACKING_COST", inf, "test_exact_data_are_solved"),
    "restarts in blocks": ("BLOCK_RESTARTS", 0, "test_photon_counts_are_recovered"),
    "several at once": ("MOST_AT_ONCE", 1, "test_hopeless_signals_hold_no_others_back"),
    "patience in blocks": ("BLOCK_PATIENCE", inf, "test_hopeless_signals_hold_no_others_back"),
    "credible fits": ("CREDIBLE", 0, "test_photon_counts_are_recovered"),
    "agreement in blocks": ("BLOCK_AGREEMENT", 0, "test_two_starts_that_agree_end_the_search"),
    "like noise": ("LIKE_NOISE", inf, "test_photon_counts_are_recovered"),
    "unlike noise": ("UNLIKE_NOISE", inf, "test_a_fit_that_is_worse_than_the_others"),
    "more proof": ("SURE_RETURNS", 1, "test_a_fit_that_is_worse_than_the_others"),
    "a new imaginary part": ("MINOR_STEPS", 0, "test_the_faint_imaginary_part"),
    "Anscombe's offset": ("ANSCOMBE", 0, "test_few_photons_fit_better"),
    "a stale offset": ("STALE_OFFSET", inf, "test_a_poor_start_does_not_flatter_a_fit"),
    "hot pixels at first sight": ("HOT", inf, "test_faults_are_handled_as_well"),
    "dropped frames": ("MOST_DROPPED", 0, "test_dropped_frames_are_set_aside"),
    "rivals of sparse signals": ("FEW_ENTRIES", 1, "test_signals_with_few_entries"),
    "screening tails": ("PLAIN_TAILS", inf, "test_slight_faults_are_noticed"),
    "screening a background": ("PLAIN_BACKGROUND", inf, "test_slight_faults_are_noticed"),
    "screening read noise": ("PLAIN_DIM_VARIANCE", inf, "test_slight_faults_are_noticed"),
    "real signals in blocks": ("FAINT_IMAGINARY", 0, "test_real_signals_stay_real"),
    "mostly real signals": ("SMALL_IMAGINARY", 0, "test_a_background_is_not_taken_for_imaginary"),
    # Sensing
    "a second attempt": ("SENSING_ATTEMPTS", [(0, 0.7)], "test_sensing_starts_again"),
    "a third attempt": ("SENSING_ATTEMPTS", [(0, 0.7), (2, 0.85)], "test_sensing_starts_again"),
    "one attempt": ("AMPLE_SENSING", inf, "test_sensing_with_ample_noisy_measurements"),
    "the falling ridge": ("THRESHOLD_RANGE", (0, 0), "test_the_ridge_lets_weak_components"),
    "halving steps": ("GAUSS_NEWTON_HALVINGS", 1, "test_sensing_recovers_most_problems"),
    "negligible components": ("NEGLIGIBLE", 0, "test_too_high_a_rank_does_no_harm"),
    # Completion
    "extra components": ("EXTRA_COMPONENTS", 0, "test_recovers_from_half_again_the_degrees"),
    "adding components": ("IN_USE", inf, "test_exact_on_noiseless_data"),
    "revival": ("REVIVAL_FLOOR", 0, "test_a_high_rank_is_not_taken_for_noise"),
    "momentum": ("MOST_MOMENTUM", 0, "test_momentum_shortens_very_sparse_problems"),
    "offsets": ("OFFSET_SIGMAS", inf, "test_offsets_are_learnt_where_they_help"),
    "no offsets by chance": ("OFFSET_SIGMAS", -inf, "test_offsets_are_not_tried_without_a_sign"),
    "no offsets when tiny": ("LEAST_FOR_OFFSETS", 0, "test_tiny_problems_are_not_given_offsets"),
    "pruning": (f"{COMPLETION}._prune", lambda _, fit, most: fit, "test_does_not_overfit_noise"),
    "rounded data": ("ROUNDED_DATA", 0, "test_rounded_data_show_no_extra_components"),
    "lower ranks": ("LOCALISED", 0, "test_rows_of_very_uneven_size"),
    "only if nearly exact": ("NEARLY_EXACT", inf, "test_noisy_fits_are_not_retried_at_lower_ranks"),
    "forcing when tiny": ("TINY_COMPLETION", 0, "test_the_gap_is_twelve"),
    "forcing when scarce": ("SCARCE_ENTRIES", 0, "test_a_high_rank_is_not_taken_for_noise"),
    "the simplest fit": (f"{COMPLETION}._simplest", lambda _, fit, most: fit, "test_the_gap_is"),
    "ending long runs": ("LONG_PROGRESS", (inf, 1, 1), "test_a_run_that_circles_or_creeps"),
    "the symmetric margin": ("SYMMETRIC_MARGIN", 1, "test_making_a_fit_symmetric_keeps_it"),
    "narrow cuts": ("SLOW_MIXING", inf, "test_blocks_that_too_few_entries_link_are_named"),
    "a growing radius": ("AT_THE_BOUND", inf, "test_the_radius_grows_if_it_holds_descent_back"),
}


def pytest_configure():
    """Switches off the heuristic that ABLATION names, when this file is loaded as a plugin."""
    target, value, _ = ABLATIONS[os.environ["ABLATION"]]
    owner, _, name = target.rpartition(".")
    owner = pkgutil.resolve_name(owner or "specinit._tuning")
    assert hasattr(owner, name), target
    setattr(owner, name, value)


def fails_without(name):
    tests = Path(__file__).parent
    test = ABLATIONS[name][2]
    files = [path for path in tests.rglob("test_*.py") if f"def {test}" in path.read_text()]
    command = [sys.executable, "-m", "pytest", "-p", "ablations", "-qx", "-k", test, *files]
    environment = os.environ | {"ABLATION": name, "PYTHONPATH": str(tests)}
    done = subprocess.run(command, cwd=tests.parent, env=environment, capture_output=True)
    return done.returncode == 1


if __name__ == "__main__":
    needless = [name for name in sys.argv[1:] or ABLATIONS if not fails_without(name)]
    print(f"No test fails without: {', '.join(needless)}" if needless else "Each one is needed.")
    sys.exit(bool(needless))
