//! A device that traps, fails or hangs must not cost the other kernels their verdicts, nor the run its recording.

use crate::{common::*, host::*};
use nvconform_campaign::Standing;
use nvconform_isa::Stage;

/// Sixty-odd kernels of three ops.
const MANY: [&str; 3] = [
    "tma.reduce:mode=tile,rank=2,rank=3",
    "tma.store:predicate=none",
    "tma.load:mode=tile,to=cluster,multicast=no,group=none,override=none,predicate=none",
];

fn host_with_many() -> Host {
    let queries = MANY.map(|query| format!("{query},{USUAL_MAP}"));
    Host::with_bundle("", &queries.each_ref().map(String::as_str))
}

pub fn a_trapping_case_is_narrowed_and_the_rest_still_run() {
    // In the default cubin of the reduction only, a coordinate of 3 turns negative.
    let sed =
        r"/cp.reduce/s/^(.*\{%\w+, )(%\w+)(\}.*;)/{ .reg .pred q; setp.eq.b32 q, \2, 3; @q neg.s32 \2, \2; \1\2\3 }/";
    let host = Host::with_bundle(sed, &[REDUCE, LOAD]);
    host.execute("", "").exits(1);
    let results = host.results();
    let [finding] = &results.findings[..] else { panic!("{:?}", results.findings) };
    assert_eq!(
        (finding.signature.stage, finding.signature.rule.as_str()),
        (Stage::Ptxas, "the GPU traps with illegal instruction")
    );
    assert!(finding.stored.contains("coordinate1 = 3") && results.totals.executions > 4 * 64);
}

pub fn one_cause_of_faults_leaves_the_other_kernels_their_verdicts() {
    let host = host_with_many();
    host.execute("", "").exits(0);
    let kernels = host.kernels(Standing::Pass);
    // Faults that come with some data of nearly every kernel.
    for text in [r#""interleave":"16B""#, r#""swizzle":"64B""#, r#""element":"f"#] {
        host.execute(&format!("status-715:{text}"), "").exits(1).says("the GPU traps with illegal instruction");
        assert_eq!(host.kernels(Standing::Pass) + host.kernels(Standing::Finding), kernels, "{text}");
        assert!(host.faults() <= 32 && host.kernels(Standing::Finding) <= 8, "{text}: {} faults", host.faults());
    }
    // Faults that come with all data of some kernels.
    for (text, spared) in [(".min.", kernels - 4), ("tensor.3d", kernels / 2), ("cp.reduce", kernels - 32)] {
        host.execute(&format!("status-718:{text}"), "").exits(1).says("invalid program counter");
        assert!(host.kernels(Standing::Pass) >= spared, "{text}: {} of {kernels} pass", host.kernels(Standing::Pass));
        assert!(host.faults() <= 32, "{text}: {} faults", host.faults());
    }
}

pub fn faults_that_do_not_repeat_or_have_many_causes_leave_the_verdicts_that_need_no_guess() {
    let host = host_with_many();
    host.execute(r#"racy:"interleave":"16B""#, "");
    assert!(host.faults() <= 48 && host.kernels(Standing::Pass) > 40, "{} faults", host.faults());

    // Two hangs end the GPU's work, and both come after every case that rests on no assumption.
    host.execute(r#"hang:"interleave":"16B""#, "--timeout 1s").exits(3).says("hung too often");
    // A few kernels have no such case, and so no verdict either.
    assert!(host.kernels(Standing::Inconclusive) <= 8 && host.kernels(Standing::Pass) > 40);

    host.execute("hang:", "--time 2s --timeout 100s").exits(3).says("no answer");
    assert_eq!(host.desk.read("log").matches("hang").count(), 1);
}

pub fn a_run_remembers_a_fault_from_wave_to_wave() {
    let host = Host::new("");
    let words = format!("run {} --ptxas ./ptxas --gpu require --time 6s --out out", plain(&[LOAD]));
    capture(host.on_device(host.desk.command(&words), r#"status-700:"swizzle":"32B""#)).exits(1);
    assert!(host.faults() <= 12 && host.results().findings.len() == 1, "{} faults", host.faults());
}

pub fn a_refused_map_or_an_odd_status_loses_nothing() {
    let host = Host::with_bundle("", &[REDUCE, LOAD, BULK]);
    let outcomes = [
        (r#"refuse:"swizzle":"64B""#, 1, "the driver refuses a map"),
        ("status-714:.tile.bulk_group", 1, "hardware stack error"),
        ("status-702:.tile.bulk_group", 3, "status 702 (CUDA_ERROR_LAUNCH_TIMEOUT)"),
        ("status-999:.tile.bulk_group", 3, "status 999"),
        ("status-1234:.tile.bulk_group", 3, "status 1234"),
    ];
    for (i, (quirk, status, message)) in outcomes.into_iter().enumerate() {
        host.execute(quirk, "--record").exits(status).says(message).says("Recorded");
        assert!(host.kernels(Standing::Pass) > 0 && host.results().scope.complete, "{quirk}");
        assert_eq!(host.recordings().len(), i + 1, "each run keeps its own");
    }
    host.execute("status-999:", "").exits(2).says("status 999");
    assert!(host.faults() <= 3);
}

pub fn a_hang_costs_one_kernel_and_its_worker() {
    let host = Host::with_bundle("", &[REDUCE, LOAD, BULK]);
    host.execute("hang:.tile.bulk_group", "--record --timeout 2s").exits(3).says("no answer in 12 s").says("Recorded");
    assert_eq!((host.kernels(Standing::Inconclusive), host.faults()), (1, 1));
    assert!(host.kernels(Standing::Pass) >= 2);
    assert_gone(&host.desk.read("log").replace("context\n", "").replace("hang ", ""));
}

pub fn a_signal_loses_neither_the_results_nor_the_recording() {
    let host = Host::with_bundle("", &[REDUCE, LOAD, BULK]);
    // A tf32 load rests on an assumption, so every case that rests on none has run before it hangs.
    let child = host.command(r#"hang:"element":"tf32""#, "--record --timeout 100s").stdout_null().stderr_null();
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        host.desk.write("log", "");
        _ = std::fs::remove_dir_all(host.desk.path("out"));
        let child = child.unchecked().start().unwrap();
        wait_until("the hang", || host.desk.read("log").contains("hang"));
        if signal == libc::SIGKILL {
            wait_until("a save", || host.kernels(Standing::Pass) > 0 && !host.recordings().is_empty());
        }
        send_signal(&child, signal);
        assert_eq!(child.wait().unwrap().status.code(), (signal == libc::SIGTERM).then_some(130));
        assert!(host.recordings()[0].1.entries() > 4 && !host.results().scope.complete);
        assert!(host.kernels(Standing::Pass) > 0);
        assert_gone(&host.desk.read("log").replace("context\n", "").replace("hang ", ""));
    }
}
