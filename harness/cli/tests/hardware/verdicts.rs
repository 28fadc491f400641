//! What a GPU's answers count for, and who is blamed for a wrong one.

use crate::{common::*, host::*};
use nvconform_campaign::{
    Campaign, Known, Standing,
    hardware::probe_maps,
    results::{Finding, Results},
};
use nvconform_isa::{Assumption, Stage};

fn titles(results: &Results) -> Vec<&String> {
    results.findings.iter().map(|own| &own.title).collect()
}

fn only(results: &Results) -> &Finding {
    let [finding] = &results.findings[..] else { panic!("{:?}", titles(results)) };
    finding
}

pub fn a_right_device_passes_and_a_stand_in_is_never_called_hardware() {
    let others = ["tma.bulk:way=across,type=u32", "tma.tensormap:field=rank", "tma.store-override:mode=tile,rank=2"];
    let more = ["tma.pipeline:rank=2,output=add,load=yes", "tma.store:mode=im2col,rank=4,hint=no,predicate=none"];
    let host = Host::with_bundle("", &[&[REDUCE, LOAD][..], &others, &more].concat());
    host.execute("", "--traps").exits(0).says("Nothing ran on a GPU.");
    let results = host.results();
    assert_eq!((results.totals.hardware_executions, results.scope.gpus.len()), (0, 0));
    assert!(results.totals.executions > 3000 && results.assumptions.iter().all(|used| used.confirmed.is_empty()));
    assert!(results.assumptions.iter().filter(|used| used.told_apart > 0).count() > 8, "{:?}", results.assumptions);
    assert!(results.forms.iter().flat_map(|form| &form.counts).all(|count| count.2 != Some(Stage::Hardware)));
    for origin in ["llvm-24", "(reference)", "(twin)", "(driver)"] {
        assert!(results.forms.iter().any(|form| form.toolchain == origin), "{origin}");
    }
    assert!(results.forms.iter().any(|form| form.form == "a broken run-time rule"), "traps ran on request");
}

pub fn maps_by_value_and_in_constant_memory_reach_the_device() {
    let pipeline = "tma.pipeline:edit=no,load=yes,compute=no,output=add,buffers=1,rank=2";
    for map in ["map=param", "map=constant"] {
        let queries = [REDUCE, pipeline].map(|query| format!("{query},{map},function=kernel,function=device"));
        let host = Host::with_bundle("", &queries.each_ref().map(String::as_str));
        host.execute("", "--record").exits(0);
        assert_eq!(host.kernels(Standing::Pass), 4, "{map}");
        assert!(host.results().totals.executions >= 4 * 60 && host.recordings()[0].1.entries() > 0, "{map}");

        let host = Host::with_bundle(MIN_TO_MAX, &[&format!("{REDUCE},{map},function=device")]);
        host.execute("", "").exits(1);
        host.desk.run("report out").exits(0);
        let results = host.results();
        assert_eq!(only(&results).signature.stage, Stage::Ptxas);
        let program = format!("out/report/findings/{}/repro.cpp", only(&results).id);
        let passing = if map == "map=param" { "parameters[] = {&record,&map[0]}" } else { "cuModuleGetGlobal" };
        assert!(host.desk.read(&program).contains(passing));
        duct::cmd!("c++", "-fsyntax-only", "-I", tools("cuda-headers"), host.desk.path(&program)).run().unwrap();
    }
}

pub fn a_driver_that_runs_nothing_shows_nothing() {
    let host = Host::with_bundle("", &[REDUCE, LOAD, "tma.prefetch:what=bytes"]);
    host.execute("idle", "--record").exits(2).says("the driver runs nothing");
    assert!(!host.desk.path("out/results.json").exists() && host.recordings().is_empty());

    // A prefetch changes no memory, so not even a right device can pass it.
    let host = Host::with_bundle("", &["tma.prefetch:what=bytes"]);
    for quirks in ["idle", ""] {
        host.execute(quirks, "").exits(3).says("changes no memory");
        assert_eq!(host.kernels(Standing::Pass), 0);
    }
}

pub fn a_fault_planted_in_one_cubin_is_blamed_on_ptxas_and_shrunk() {
    let host = Host::with_bundle(MIN_TO_MAX, &[REDUCE]);
    host.execute("", "").exits(1);
    let results = host.results();
    let finding = only(&results);
    assert_eq!(finding.signature.stage, Stage::Ptxas);
    assert!(finding.evidence.message.contains("recurs in 6 of 6 runs") && finding.evidence.picture.is_some());
    assert!(finding.stored.contains("box1 = 1"));
    host.desk.run("report out").exits(0);
    let (program, headers) = (format!("out/report/findings/{}/repro.cpp", finding.id), tools("cuda-headers"));
    duct::cmd!("c++", "-fsyntax-only", "-I", headers, host.desk.path(&program)).run().unwrap();
    host.desk.run(&format!("accept {} --out out --reason planted", finding.id)).exits(2).says("stand-in");
}

pub fn one_mismatch_does_not_absorb_another_of_its_op() {
    let host = Host::with_bundle(
        &format!(r"{MIN_TO_MAX}; s/\.xor\./.or./"),
        &[&format!("tma.reduce:mode=tile,rank=1,rank=2,{USUAL_MAP}")],
    );
    host.execute("", "").exits(1);
    let mut found: Vec<_> =
        host.results().findings.into_iter().map(|own| (own.signature.dimensions, own.count)).collect();
    found.sort();
    assert_eq!(found, [("op=min".into(), 4), ("op=xor".into(), 4)]);
}

pub fn a_wrong_assumption_is_one_finding_that_names_it() {
    let host = Host::with_bundle("", &[LOAD, REDUCE, "tma.store:mode=tile,rank=3,hint=no,predicate=none"]);
    for assumption in [Assumption::Tf32Load, Assumption::InnerStride, Assumption::StoreClip] {
        host.execute(&format!("rival:{assumption}"), "").exits(1);
        let results = host.results();
        let named = |finding: &Finding| finding.signature.op == format!("the assumption {assumption}");
        assert_eq!(results.findings.iter().filter(|own| named(own)).count(), 1, "{assumption}: {:?}", titles(&results));
        let is_about_it =
            |own: &Finding| own.signature.stage == Stage::Emulator && own.evidence.assumptions.contains(&assumption);
        assert!(results.findings.iter().all(is_about_it), "{:?}", titles(&results));
        assert!(results.assumptions.iter().all(|used| used.name != assumption || used.told_apart == 0));
    }
}

pub fn an_answer_that_does_not_repeat_is_blamed_on_the_hardware() {
    let host = Host::with_bundle("", &[REDUCE]);
    host.execute("flaky", "").exits(1);
    let results = host.results();
    assert_eq!(only(&results).signature.stage, Stage::Hardware);
    assert!(only(&results).evidence.message.contains("recurs in 1 of 6 runs"));
}

pub fn the_encoder_is_compared_on_both_sides_of_its_limits() {
    let (valid, invalid): (Vec<_>, Vec<_>) = probe_maps(90).into_iter().partition(|map| map.validate().is_ok());
    assert!(valid.len() > 200 && invalid.len() > 200);
    let host = Host::with_bundle("", &[REDUCE]);
    host.execute("refuse:4294967296", "").exits(1);
    assert!(host.results().findings.iter().all(|finding| finding.stored.contains("4294967296")));
}

pub fn a_recording_checks_the_emulator_and_a_stand_ins_stays_out_of_the_corpus() {
    let host = Host::with_bundle("", &[LOAD, REDUCE]);
    let replay = |quirks: &str| {
        _ = std::fs::remove_dir_all(host.desk.path("out"));
        host.execute(quirks, "--record").says("Recorded");
        let (file, recording) = host.recordings().remove(0);
        let campaign = Campaign::new("replay", Known::default(), &host.desk.path("replayed"), ()).unwrap();
        campaign.replay_recording(&recording);
        (file, recording.entries() as u64, campaign.save(true).unwrap())
    };
    assert_eq!(only(&replay("rival:tf32-load").2).signature.op, "the assumption tf32-load");
    let (file, entries, results) = replay("");
    assert!(entries > 8 && results.assumptions.iter().any(|used| used.told_apart > 0));
    assert_eq!((results.totals.passed, results.totals.hardware_executions, results.exit_status()), (entries, 0, 0));

    host.desk.run(&format!("replay {}", file.display())).exits(2).says("not made on a GPU");
    let bytes = std::fs::read(file).unwrap();
    host.desk.write("cut.recording", &bytes[..bytes.len() - 9]);
    host.desk.run("replay cut.recording").exits(2).says("truncated");
    let stored = nvconform_campaign::Corpus::read(&[corpus()]).unwrap().recordings;
    assert!(stored.iter().all(|recording| recording.gpu().is_hardware()));
}

pub fn a_run_uses_the_gpu_where_the_target_allows() {
    let (host, queries) = (Host::new(MIN_TO_MAX), plain(&[REDUCE, "tcgen05.ld:shape=32x32b,x=2,pack=no"]));
    let run = |queries: &str| {
        capture(
            host.on_device(host.desk.command(&format!("run {queries} --ptxas ./ptxas --gpu require --out out")), ""),
        )
    };
    run(&queries).exits(1).says("sm_90 and cannot run");
    let results = host.results();
    assert_eq!((results.findings.len(), results.totals.failed, results.totals.not_run), (1, 1, 1));
    // That no GPU can run a target does not make the run a failure.
    run(&queries.replace("op=min", "op=max")).exits(0);
}

pub fn a_bundle_that_the_gpu_cannot_run_is_no_pass() {
    let host = Host::new("");
    host.desk
        .run(&format!(
            "bundle {} --target sm_100a -o test.bundle",
            plain(&["tcgen05.ld:shape=32x32b,x=2"]).replace(",target=auto", "")
        ))
        .exits(0);
    host.execute("", "").exits(3).says("cannot run sm_100a");
}

pub fn a_bad_bundle_is_refused_with_the_cause() {
    let desk = Desk::new();
    desk.run(&format!("bundle {REDUCE},{PLAIN} -o good.bundle")).exits(0).says("kernels for sm_90");
    let (good, execute) = (std::fs::read(desk.path("good.bundle")).unwrap(), |bytes: &[u8]| {
        desk.write("bad.bundle", bytes);
        desk.run("execute bad.bundle").exits(2)
    });
    execute(&good).says("a GPU is required");
    execute(&good[..good.len() / 2]).says("truncated");
    execute(&good.iter().enumerate().map(|(i, byte)| byte ^ u8::from(i == good.len() / 2)).collect::<Vec<_>>())
        .says("damaged");
    execute(b"\x7fELF and so on").says("no bundle");
    execute(b"nvconform recording 1\n").says("it is a recording");
    execute(b"nvconform bundle 99\n").says("upgrade nvconform");
}
