//! Everything on the GPU's side of the driver interface, with the emulator behind it and no GPU.
//!
//! This program is its own worker. A wrapper around ptxas puts the PTX where the cubin would be, so that the
//! stand-in has something that it can run, and so that a fault can be planted in a "cubin".

mod common;

use anyhow::{Context, Result};
use common::*;
use libtest_mimic::Trial;
use nvconform_campaign::{
    Campaign, Known, Lab, RunOptions,
    hardware::{Bundle, ExecuteOptions, Recording, probe_maps},
    results::Results,
};
use nvconform_device::{Driver, Executor, Gpu};
use nvconform_emulator::{ARENA_ADDRESS, Machine, Program, Stop};
use nvconform_isa::{Assumption, Element, Fault, MAP_BYTES, Stage, TensorMap, Trap, launch::Shape};
use nvconform_toolchain::{Limits, PtxModule, Runner};
use std::collections::HashMap;

struct StandIn {
    /// How it differs from the emulator.
    quirk: String,
    modules: HashMap<u128, String>,
    launches: u32,
    /// A fault spoils the context, as on a GPU.
    spoilt: bool,
}

impl Driver for StandIn {
    fn gpu(&self) -> Gpu {
        // Only the tests of recordings, which write to a temporary folder, have it claim to be hardware.
        Gpu { name: "stand-in".into(), chip: 90, driver: "none".into(), hardware: self.quirk.starts_with("claims") }
    }

    fn reserve(&mut self, _: usize) -> Result<u64> {
        anyhow::ensure!(!self.spoilt, "the context is spoilt");
        Ok(ARENA_ADDRESS)
    }

    fn encode(&mut self, map: &TensorMap) -> Result<Option<[u8; MAP_BYTES]>> {
        let element = if self.quirk.ends_with("rounds") && map.element.is_tf32() { Element::F32 } else { map.element };
        let strict = self.quirk == "strict" && map.dim[0] > 1 << 31;
        Ok((map.validate().is_ok() && !strict).then(|| TensorMap { element, ..*map }.to_bytes()))
    }

    fn load(&mut self, key: u128, cubin: &[u8]) -> Result<()> {
        self.modules.insert(key, String::from_utf8(cubin.to_vec())?);
        Ok(())
    }

    fn unload_all(&mut self) -> Result<()> {
        self.modules.clear();
        Ok(())
    }

    fn launch(
        &mut self,
        key: u128,
        function: &str,
        shape: Shape,
        clusters: u32,
        arena: &mut Vec<u8>,
    ) -> Result<Option<Trap>> {
        let module = PtxModule::parse(&self.modules[&key]);
        let (_, body) = module.functions.iter().find(|(name, _)| *name == function).context("no such function")?;
        let ending =
            Machine::default().run_grid(&Program::parse(&[module.head, body].concat())?, shape, clusters, arena);
        self.launches += 1;
        if self.quirk == "flaky" && self.launches == 1 {
            arena[clusters as usize * 1024] ^= 1;
        }
        self.spoilt = ending.is_err();
        Ok(ending
            .err()
            .map(|stop| if let Stop::Fault(Fault::Trap(trap, _)) = stop { trap } else { Trap::LaunchFailure }))
    }
}

fn executor(quirk: &str) -> Executor {
    Executor::in_worker(std::env::current_exe().unwrap(), &["worker", quirk]).unwrap()
}

/// `sed` edits the cubins at the default level.
fn lab(desk: &Desk, sed: &str) -> Lab {
    let body = format!(
        "real \"$@\" || exit\ncase \"$*\" in --version) ;; *-O0*) cp input.ptx output.cubin;; *) sed -E '{sed}' input.ptx > output.cubin;; esac"
    );
    let ptxas = desk.script("ptxas", &tools("ptxas").join("ptxas"), &body);
    Lab::open(&[], Some(&ptxas), home(), Runner::new(Limits::default(), Some(home().results()))).unwrap()
}

fn selection(queries: &[&str]) -> RunOptions {
    RunOptions {
        queries: queries.iter().map(|query| format!("{query},route=mlir,opt=O2,{PLAIN}")).collect(),
        ..RunOptions::default()
    }
}

const OPTIONS: ExecuteOptions = ExecuteOptions { data_sets: 64, traps: false, record: false, shard: None };

/// Through a file, as on a GPU host.
fn execute(
    desk: &Desk,
    sed: &str,
    queries: &[&str],
    quirk: &str,
    options: ExecuteOptions,
) -> Result<(Results, Option<Recording>)> {
    Bundle::build(&lab(desk, sed), &selection(queries), 90)?.write(&desk.path("test.bundle"))?;
    let mut campaign = Campaign::new("execute", Known::default(), &desk.path("out"), ())?;
    let recording = campaign.execute(&Bundle::read(&desk.path("test.bundle"))?, executor(quirk), options)?;
    Ok((campaign.save(true)?, recording))
}

const REDUCE: &str = "tma.reduce:op=min,mode=tile,rank=2,hint=no";
const LOAD: &str = "tma.load:mode=tile,rank=2,hint=no,to=cluster,group=none,override=none,predicate=none";

fn packed_grids_agree_with_single_cases_and_are_not_called_hardware() {
    let queries = [
        REDUCE,
        LOAD,
        "tma.bulk:way=across,type=u32",
        "tma.tensormap:field=rank",
        "tma.pipeline:rank=2,output=add,load=yes",
        "tma.store-override:mode=tile,rank=2",
    ];
    let (results, _) = execute(&Desk::new(), "", &queries, "", ExecuteOptions { traps: true, ..OPTIONS }).unwrap();
    assert_eq!(
        (results.exit_status(), results.totals.hardware_executions, results.scope.gpus.len()),
        (0, 0, 0),
        "{:?} {:?}",
        results.findings,
        results.notes
    );
    assert!(results.totals.executions > 3000 && results.assumptions.iter().all(|used| used.confirmed.is_empty()));
    assert!(results.forms.iter().flat_map(|form| &form.counts).all(|count| count.2 != Some(Stage::Hardware)));
    for origin in ["llvm-24", "(reference)", "(twin)", "(driver)"] {
        assert!(results.forms.iter().any(|form| form.toolchain == origin), "{origin}");
    }
    assert!(results.forms.iter().any(|form| form.form == "a broken run-time rule"), "traps ran on request");
}

fn a_fault_planted_in_one_cubin_is_blamed_on_ptxas_and_shrunk() {
    let desk = Desk::new();
    let (results, _) = execute(&desk, r"s/\.min\./.max./", &[REDUCE], "", OPTIONS).unwrap();
    let [finding] = &results.findings[..] else { panic!("{:?}", results.findings) };
    assert_eq!(finding.signature.stage, Stage::Ptxas);
    assert!(
        finding.evidence.message.contains("recurs in 6 of 6 runs")
            && finding.stored.contains("box1 = 1")
            && finding.evidence.picture.is_some()
    );
    desk.run("report out").exits(0);
    assert!(desk.read(&format!("out/report/findings/{}/repro.cpp", finding.id)).contains("cuTensorMapEncodeTiled"));
}

fn a_trapping_case_is_narrowed_and_the_rest_still_run() {
    // In the default cubin of the reduction only, a coordinate of 3 turns negative.
    let sed =
        r"/cp.reduce/s/^(.*\{%\w+, )(%\w+)(\}.*;)/{ .reg .pred q; setp.eq.b32 q, \2, 3; @q neg.s32 \2, \2; \1\2\3 }/";
    let (results, _) = execute(&Desk::new(), sed, &[REDUCE, LOAD], "", OPTIONS).unwrap();
    let [finding] = &results.findings[..] else { panic!("{:?}", results.findings) };
    assert_eq!(
        (finding.signature.stage, finding.signature.rule.as_str()),
        (Stage::Ptxas, "the GPU traps with illegal instruction")
    );
    assert!(finding.stored.contains("coordinate1 = 3") && results.totals.executions > 5 * 64);
}

fn a_wrong_assumption_is_blamed_on_the_emulator_and_named() {
    let (results, _) = execute(&Desk::new(), "", &[LOAD], "rounds", OPTIONS).unwrap();
    assert!(
        !results.findings.is_empty()
            && results.findings.iter().all(|finding| finding.signature.stage == Stage::Emulator)
    );
    assert!(
        results.findings.iter().any(|finding| finding.evidence.assumptions == [Assumption::Tf32Load]),
        "{:?}",
        results.findings
    );
}

fn an_answer_that_does_not_repeat_is_blamed_on_the_hardware() {
    let (results, _) = execute(&Desk::new(), "", &[REDUCE], "flaky", OPTIONS).unwrap();
    assert_eq!(results.findings[0].signature.stage, Stage::Hardware);
    assert!(results.findings[0].evidence.message.contains("recurs in 1 of 6 runs"));
}

fn the_encoder_is_compared_on_both_sides_of_its_limits() {
    let (valid, invalid): (Vec<_>, Vec<_>) = probe_maps(90).into_iter().partition(|map| map.validate().is_ok());
    assert!(valid.len() > 200 && invalid.len() > 200);
    let (results, _) = execute(&Desk::new(), "", &[REDUCE], "strict", OPTIONS).unwrap();
    assert!(
        !results.findings.is_empty() && results.findings.iter().all(|finding| finding.stored.contains("4294967296"))
    );
}

fn only_hardware_records_and_replay_checks_the_emulator() {
    let (desk, record) = (Desk::new(), ExecuteOptions { record: true, ..OPTIONS });
    assert!(execute(&desk, "", &[LOAD], "", record).is_err_and(|error| error.to_string().contains("only a real GPU")));
    let (_, recording) = execute(&desk, "", &[LOAD, REDUCE], "claims", record).unwrap();
    let (entries, file) =
        recording.map(|recording| (recording.entries() as u64, recording.write(&desk.path("right")).unwrap())).unwrap();
    desk.run("replay right --out replayed").exits(0).says("Nothing ran on a GPU");
    let totals = desk.results("replayed").totals;
    assert_eq!((totals.executions, totals.hardware_executions, entries > 8), (entries, 0, true));

    execute(&desk, "", &[LOAD], "claims and rounds", record).unwrap().1.unwrap().write(&desk.path("wrong")).unwrap();
    desk.run("replay wrong").exits(1).says("tf32-load");
    let bytes = std::fs::read(file).unwrap();
    desk.write("cut.recording", &bytes[..bytes.len() - 9]);
    desk.run("replay cut.recording").exits(2).says("truncated");
}

fn a_run_uses_the_gpu_where_the_target_allows() {
    let desk = Desk::new();
    let mut campaign = Campaign::new("run", Known::default(), &desk.path("out"), ()).unwrap();
    campaign
        .run(
            &lab(&desk, r"s/\.min\./.max./"),
            &selection(&[REDUCE, "tcgen05.ld:shape=32x32b,x=2,pack=no"]),
            Some(executor("")),
        )
        .unwrap();
    let results = campaign.save(true).unwrap();
    assert_eq!((results.findings.len(), results.totals.failed, results.totals.not_run), (1, 1, 1));
    assert!(results.notes[0].reason.contains("sm_90 and cannot run"));
}

fn a_bad_bundle_is_refused_with_the_cause() {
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
    execute(b"nvconform bundle 2\n").says("upgrade nvconform");
}

fn main() {
    if let [_, command, quirk] = &std::env::args().collect::<Vec<_>>()[..]
        && command == "worker"
    {
        return nvconform_device::serve(Ok(StandIn {
            quirk: quirk.clone(),
            modules: HashMap::new(),
            launches: 0,
            spoilt: false,
        }))
        .unwrap();
    }
    macro_rules! trials {
        ($($test:ident),+ $(,)?) => { vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),+] };
    }
    let tests = trials![
        packed_grids_agree_with_single_cases_and_are_not_called_hardware,
        a_fault_planted_in_one_cubin_is_blamed_on_ptxas_and_shrunk,
        a_trapping_case_is_narrowed_and_the_rest_still_run,
        a_wrong_assumption_is_blamed_on_the_emulator_and_named,
        an_answer_that_does_not_repeat_is_blamed_on_the_hardware,
        the_encoder_is_compared_on_both_sides_of_its_limits,
        only_hardware_records_and_replay_checks_the_emulator,
        a_run_uses_the_gpu_where_the_target_allows,
        a_bad_bundle_is_refused_with_the_cause,
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit();
}
