//! The survey of single instructions.

use crate::host::*;
use nvconform_campaign::Standing;
use nvconform_isa::Stage;

fn with_survey(sed: &str, queries: &str) -> Host {
    let host = Host::new(sed);
    host.desk.run(&format!("bundle {queries} --ptxas ./ptxas -o test.bundle")).exits(0);
    host
}

/// A form that ptxas takes and that the emulator lacks or does not finish would make the status 3.
pub fn the_emulator_runs_every_form_that_ptxas_takes_for_hopper() {
    let host = with_survey("", "instructions");
    host.execute("", "--record").exits(0);
    let (forms, recordings) = (host.kernels(Standing::Pass), host.recordings());
    assert!(forms > 5000 && recordings[0].1.entries() as u64 == forms, "{forms}");
    assert_eq!(host.results().totals.hardware_executions, 0);
    host.desk.run("bundle instructions.nothing").exits(2).says("no instruction form of sm_90a starts with `nothing`");
}

pub fn a_wrong_instruction_in_one_cubin_is_blamed_on_ptxas() {
    for (sed, query, op) in [
        (r"s/shfl.sync.up/shfl.sync.down/", "shfl", "shfl.b32"),
        (r"s/cvt.rn.f16.f32/cvt.rz.f16.f32/", "cvt.rn.f16", "cvt.f16.f32"),
        (r"s/atom.shared.max.s32/atom.shared.max.u32/", "atom.shared.max", "atom.s32"),
        (r"s/mul.rn.ftz.f32/mul.rn.f32/", "mul.rn", "mul.f32"),
        (r"s/sin.approx.f32/cos.approx.f32/", "sin", "sin.f32"),
    ] {
        let host = with_survey(sed, &format!("instructions.{query}"));
        host.execute("", "").exits(1);
        let results = host.results();
        let [finding] = &results.findings[..] else { panic!("{sed}: {:?}", results.findings) };
        assert_eq!((finding.signature.stage, finding.signature.op.as_str()), (Stage::Ptxas, op));
        assert!(finding.evidence.message.contains("%a0 = 0x"), "{}", finding.evidence.message);
        host.desk.run("report out").exits(0);
    }
}

pub fn other_bits_are_no_finding_where_the_isa_allows_them() {
    let truncated = r"s/rcp.approx.f32/rcp.rz.f32/";
    let zero_for_no_divisor = r"s/^div.u32 .*/& setp.eq.u32 %p, %a1, 0; @%p mov.u32 %d0, 0;/";
    let host =
        with_survey(&format!("{truncated}; {zero_for_no_divisor}"), "instructions.rcp.approx.f32 instructions.div.u32");
    host.execute("", "").exits(0);
    host.execute("idle", "").exits(2).says("the driver runs nothing");
    let host = with_survey(&zero_for_no_divisor.replace("%a1, 0", "%a1, 1"), "instructions.div.u32");
    host.execute("", "").exits(1);
    let host = with_survey(r"s/^neg.f32 .*/xor.b32 %d0, %a0, 0x80000000;/", "instructions.neg.f32");
    host.execute("", "").exits(0);
    assert_eq!(host.results().suspects[0].signature.rule, "another NaN");
}
