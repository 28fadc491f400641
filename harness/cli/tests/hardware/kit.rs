//! The scripts that take the work to a GPU: the kit for one host, and Slurm.

use crate::{common::*, host::*};
use std::{fs, os::unix::fs::symlink, path::Path};

/// A small kit. Its ptxas 13.5 makes what the stand-in runs, and with `both` its ptxas 13.0 does too.
fn kit(both: bool) -> Host {
    let (host, scripts) = (Host::new(""), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts"));
    let own_home = own_home(&host.desk, &["llvm-24", "llvm-as"]);
    for (package, wrapped) in [("ptxas", true), ("ptxas-13.0.88", both)] {
        let (real, folder) =
            (home().install(package).unwrap(), own_home.join(format!("toolchains/{package}/nvidia/cu13/bin")));
        fs::create_dir_all(&folder).unwrap();
        symlink(if wrapped { host.desk.path("ptxas") } else { real.join("ptxas") }, folder.join("ptxas")).unwrap();
    }
    let script = duct::cmd!(scripts.join("gpu-kit.sh"), plain(&[LOAD]).trim()).env("NVCONFORM_HOME", own_home);
    capture(script.env("NVCONFORM", BINARY).env("KIT", host.desk.path("kit"))).exits(0);
    host
}

/// What it printed, and the names in the one file that it left.
fn run(host: &Host, quirks: &str) -> (Ran, String) {
    _ = fs::remove_dir_all(host.desk.path("back"));
    let script = duct::cmd!(host.desk.path("kit/run.sh"), host.desk.path("back"), "--data-sets", "32");
    let ran = capture(host.on_device(script, quirks));
    let left: Vec<_> = fs::read_dir(host.desk.path("back")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let [archive] = &left[..] else { panic!("{left:?}") };
    (ran, duct::cmd!("tar", "-tzf", archive).read().unwrap())
}

pub fn the_kit_returns_one_archive_and_trusts_no_device_that_fails_its_check() {
    let host = kit(true);
    let (ran, names) = run(&host, "");
    ran.exits(0).says("With ptxas 13.5 a correct kernel passes").says("With ptxas 13.0 a correct kernel passes");
    assert_eq!((names.matches(".recording").count(), names.matches("results.json").count()), (2, 6), "{names}");
    run(&host, "rival:tf32-load").0.exits(1).says("the assumption tf32-load");
    for quirks in ["idle", "status-715:", "status-715:.min."] {
        let (ran, names) = run(&host, quirks);
        ran.exits(2).says("a correct kernel does not pass");
        assert!(names.contains("unplanted-13.5.log") && !names.contains(".recording"), "{names}");
    }
}

pub fn the_kit_goes_on_with_the_cubins_that_the_driver_loads() {
    let (ran, names) = run(&kit(false), "");
    ran.exits(0).says("cannot load a cubin");
    assert!(names.contains("hopper-13.5/results.json") && !names.contains("hopper-13.0"), "{names}");
}

pub fn slurm_records_on_each_gpu_node_and_fails_without_one() {
    let host = Host::new("");
    // It runs each job at once, and answers as on a site with several clusters.
    let sbatch = r#"tasks=1
while case "${1:-}" in -*) ;; *) false ;; esac; do
    case $1 in
    --chdir=*) cd "${1#*=}" ;;
    --array=*) tasks=${1##*-} ;;
    --export=*) export $(echo "${1#*ALL,}" | tr , ' ') ;;
    --dependency=*';'*) echo 'invalid dependency' >&2; exit 1 ;;
    esac
    shift
done
[ $# -eq 0 ] || shift
job=$(cat)
for task in $(seq $tasks); do SLURM_ARRAY_TASK_ID=$task sh -c "$job" job "$@" >> jobs.log 2>&1; echo $? > status; done
echo '7;cluster'"#;
    host.desk.script("bin/sbatch", Path::new(""), sbatch);
    let submit = |out: &str| {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/slurm.sh");
        let path = format!("{}:{}", host.desk.path("bin").display(), std::env::var("PATH").unwrap());
        let command = duct::cmd!(script, host.desk.path(out), plain(&["tma.reduce:mode=tile,rank=1"]).trim());
        let command = command.env("PATH", path).env("NVCONFORM", BINARY).env("SHARDS", "2");
        command.env("NVCONFORM_PTXAS", host.desk.path("ptxas")).env("CUDA_VISIBLE_DEVICES", "")
    };
    capture(host.on_device(submit("with"), "")).exits(0);
    assert_eq!(
        (host.desk.read("with/status").trim(), host.desk.read("with/jobs.log").matches("Recorded").count()),
        ("0", 2)
    );
    capture(submit("with")).exits(2).says("earlier submission");
    capture(submit("without")).exits(0);
    assert!(host.desk.read("without/status").trim() == "2" && host.desk.path("without/all/report/index.html").exists());
}
