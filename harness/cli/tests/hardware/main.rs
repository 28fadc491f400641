//! Everything on the GPU's side, through the binary and a stand-in for `libcuda` that has the emulator behind it.

#[path = "../common/mod.rs"]
mod common;
mod device;
mod faults;
mod host;
mod kit;
mod survey;
mod verdicts;

use libtest_mimic::Trial;

fn main() {
    if std::env::args().nth(1).as_deref() == Some("device") {
        // It ends with an error when the worker goes, which is in good order.
        return drop(device::serve());
    }
    macro_rules! trials {
        ($($test:path),+ $(,)?) => { vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),+] };
    }
    let tests = trials![
        verdicts::a_right_device_passes_and_a_stand_in_is_never_called_hardware,
        verdicts::maps_by_value_and_in_constant_memory_reach_the_device,
        survey::the_emulator_runs_every_form_that_ptxas_takes_for_hopper,
        survey::every_template_has_forms_and_the_emulator_runs_those_of_later_chips,
        survey::a_wrong_instruction_in_one_cubin_is_blamed_on_ptxas,
        survey::other_bits_are_no_finding_where_the_isa_allows_them,
        verdicts::a_driver_that_runs_nothing_shows_nothing,
        verdicts::a_fault_planted_in_one_cubin_is_blamed_on_ptxas_and_shrunk,
        verdicts::one_mismatch_does_not_absorb_another_of_its_op,
        verdicts::a_wrong_assumption_is_one_finding_that_names_it,
        verdicts::an_answer_that_does_not_repeat_is_blamed_on_the_hardware,
        verdicts::the_encoder_is_compared_on_both_sides_of_its_limits,
        verdicts::a_recording_checks_the_emulator_and_a_stand_ins_stays_out_of_the_corpus,
        verdicts::a_run_uses_the_gpu_where_the_target_allows,
        verdicts::a_bundle_that_the_gpu_cannot_run_is_no_pass,
        verdicts::a_bad_bundle_is_refused_with_the_cause,
        faults::a_trapping_case_is_narrowed_and_the_rest_still_run,
        faults::one_cause_of_faults_leaves_the_other_kernels_their_verdicts,
        faults::faults_that_do_not_repeat_or_have_many_causes_leave_the_verdicts_that_need_no_guess,
        faults::a_run_remembers_a_fault_from_wave_to_wave,
        faults::a_refused_map_or_an_odd_status_loses_nothing,
        faults::a_hang_costs_one_kernel_and_its_worker,
        faults::a_signal_loses_neither_the_results_nor_the_recording,
        kit::the_kit_returns_one_archive_and_trusts_no_device_that_fails_its_check,
        kit::the_kit_goes_on_with_the_cubins_that_the_driver_loads,
        kit::slurm_records_on_each_gpu_node_and_fails_without_one,
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit();
}
