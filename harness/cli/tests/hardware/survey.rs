//! The survey of single instructions.

use crate::{common::*, host::*};
use nvconform_campaign::Standing;
use nvconform_isa::{PtxVersion, Stage, Target};
use nvconform_toolchain::{Depth, Limits, Ptxas, Runner};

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
    assert!(forms > 3000 && recordings[0].1.entries() as u64 == forms, "{forms}");
    assert_eq!(host.results().totals.hardware_executions, 0);
    host.desk.run("bundle instructions.nothing").exits(2).says("no instruction form of sm_90a starts with `nothing`");
}

/// A slip in a template would only make ptxas refuse its forms, and so go unseen.
pub fn every_template_has_forms_and_the_emulator_runs_those_of_later_chips() {
    let ptxas = Ptxas::open(&tools("ptxas").join("ptxas"), Runner::new(Limits::default(), None).into()).unwrap();
    let targets = [100, 107, 120].map(Target::specific);
    let is_taken = |candidates: &[nvconform_ops::survey::Candidate], target| {
        let texts: Vec<_> = candidates.iter().map(|own| own.specimen(target, PtxVersion(94)).ptx).collect();
        ptxas
            .assemble(&texts.iter().map(String::as_str).collect::<Vec<_>>(), Depth::Parse)
            .unwrap()
            .iter()
            .any(Result::is_ok)
    };
    let barren = nvconform_ops::survey::candidates().filter(|own| !targets.iter().any(|&target| is_taken(own, target)));
    assert_eq!(barren.map(|own| own[0].instruction.clone()).collect::<Vec<_>>(), [""; 0]);
    for target in targets {
        Desk::new().run(&format!("bundle instructions --target {target}")).exits(0);
    }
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
    let truncated = r"s/sqrt.approx.f32/sqrt.rz.f32/";
    let zero_for_no_divisor = r"s/^div.u32 .*/& setp.eq.u32 %p, %a1, 0; @%p mov.u32 %d0, 0;/";
    let host = with_survey(
        &format!("{truncated}; {zero_for_no_divisor}"),
        "instructions.sqrt.approx.f32 instructions.div.u32",
    );
    host.execute("", "").exits(0);
    host.execute("idle", "").exits(2).says("the driver runs nothing");
    let host = with_survey(&zero_for_no_divisor.replace("%a1, 0", "%a1, 1"), "instructions.div.u32");
    host.execute("", "").exits(1);
    let host = with_survey(r"s/^neg.f32 .*/xor.b32 %d0, %a0, 0x80000000;/", "instructions.neg.f32");
    host.execute("", "").exits(0);
    assert_eq!(host.results().suspects[0].signature.rule, "another NaN");
}
