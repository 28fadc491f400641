//! Files that earlier releases wrote open whole. The fixtures are never rewritten.

use crate::common::*;
use nvconform_campaign::{
    CaseFile, Known,
    hardware::{Bundle, Recording},
    store::stored_runs,
};
use serde_json::Value;
use std::{fs, path::Path};

/// A folder with a copy of what commit 5c12d42 wrote. Its recording and its `execute` come from a stand-in for a GPU.
fn first_release() -> Desk {
    let (desk, fixtures) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/5c12d42/."));
    duct::cmd!("cp", "-r", fixtures, desk.path("")).run().unwrap();
    desk
}

/// Every value of `stored` must be in `read`, which may have more fields.
fn assert_holds(read: &Value, stored: &Value, path: &str) {
    match (read, stored) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(name, own)| assert_holds(&read[name], own, &format!("{path}.{name}")))
        }
        (Value::Array(read), Value::Array(stored)) if read.len() == stored.len() => {
            read.iter().zip(stored).for_each(|(read, stored)| assert_holds(read, stored, path))
        }
        // A time may come back one unit in the last place off.
        _ if stored.is_f64() => assert!((read.as_f64().unwrap() - stored.as_f64().unwrap()).abs() < 1e-9, "{path}"),
        _ => assert_eq!(read, stored, "{path}"),
    }
}

#[test]
fn results_and_their_cases_open_whole() {
    let desk = first_release();
    for folder in ["results", "sweep", "execute"] {
        let (results, stored) = (desk.results(folder), desk.read(&format!("{folder}/results.json")));
        assert_holds(&serde_json::to_value(&results).unwrap(), &serde_json::from_str(&stored).unwrap(), folder);
        for finding in &results.findings {
            assert_eq!(CaseFile::read(&desk.path(folder).join(&finding.case)).unwrap().to_toml(), finding.stored);
        }
        desk.run(&format!("report {folder}")).exits(0);
    }
    desk.run("merge results execute --out results").exits(1);
    desk.run("merge results execute --out results").exits(1);
    let cases = stored_runs(&desk.path("results")).map(|results| results.unwrap().judged()).collect::<Vec<_>>();
    let (merged, first) = (12 + desk.results("execute").judged(), 12);
    assert_eq!(cases, [merged, merged, merged, first]);
}

#[test]
fn known_findings_and_cases_still_replay_and_can_be_fixed() {
    let desk = first_release();
    let known = Known::read(&desk.path("corpus/known.toml")).unwrap();
    assert_eq!(known.entries().map(|(id, _)| id.as_str()).collect::<Vec<_>>(), ["588a202991", "a8e741ca28"]);
    desk.run("replay --no-known --known corpus/known.toml --out again").exits(0).says("Known findings (2)");
    desk.run("diff results again").exits(0).says("0 new, 0 fixed, 2 unchanged");

    let mut case = CaseFile::read(&desk.path("corpus/regressions/a8e741ca28.toml")).unwrap().case;
    assert!(known.get("a8e741ca28").unwrap().owns(&case));
    let nvconform_campaign::Case::Generated { data: Some(data), .. } = &mut case else { panic!("{case:?}") };
    data.remove("skipped").unwrap();
    assert!(!known.get("a8e741ca28").unwrap().owns(&case));

    // This back end emits an instruction that exists. The old entry says so once it is accepted again.
    desk.wrap(
        "tools",
        "iree-opt",
        "real \"$@\" || exit\n[ ! -f module_e_v.ptx ] || sed -i 's/lg2.approx.f64/abs.f64/' module_e_v.ptx",
    );
    let replay = || desk.run("replay corpus/regressions/588a202991.toml --toolchain tools --out mended").exits(0);
    replay();
    desk.run("diff sweep mended").exits(0).says("1 fixed");
    desk.run("accept 588a202991 --out again").exits(0);
    replay().says("Fixed on tools: 588a202991");
}

#[test]
fn a_bundle_and_a_recording_open_whole() {
    let desk = first_release();
    let bundle = Bundle::read(&desk.path("kernels.bundle")).unwrap();
    bundle.write(&desk.path("again.bundle")).unwrap();
    let [stored, again] = ["kernels.bundle", "again.bundle"].map(|name| {
        let bytes = fs::read(desk.path(name)).unwrap();
        zstd::decode_all(bytes.splitn(2, |&byte| byte == b'\n').nth(1).unwrap()).unwrap()
    });
    // Later formats only add lists at the end, and an empty list is one zero byte.
    let added = again.strip_prefix(&stored[..]).expect("the bundle has lost or changed something");
    assert!(bundle.kernels() > 0 && added.iter().all(|&byte| byte == 0));

    let name = "stand-in-ceac1ade.recording";
    let entries = Recording::parse(&fs::read(desk.path(name)).unwrap()).unwrap().entries() as u64;
    desk.run(&format!("replay {name} --out out")).exits(0).says("Nothing ran on a GPU.");
    assert_eq!((desk.results("out").totals.passed, entries), (4, 4));
}

#[test]
fn a_report_is_renewed_and_its_edits_are_kept() {
    let desk = first_release();
    desk.write("report/findings/588a202991/issue.md", "reworded");
    desk.run("report results --out report").exits(0);
    assert_eq!(desk.read("report/kept/1/findings/588a202991/issue.md"), "reworded");
    assert!(desk.read("report/index.html").contains("a8e741ca28"));
}
