//! Finding, installing, caching and surviving tools.

use crate::common::*;
use std::{fs, time::Duration};

const ONE: &str = "tma.reduce:op=add,mode=tile,rank=1,hint=no,route=mlir,opt=O2,flaw=none,short=no,operands=loaded,pointers=loaded,around=plain,target=auto,ptx=auto";

fn wait_until(what: &str, done: impl Fn() -> bool) {
    assert!(
        (0..2400).any(|_| done() || {
            std::thread::sleep(Duration::from_millis(50));
            false
        }),
        "{what} never happened"
    );
}

fn assert_gone(pids: &str) {
    assert!(!pids.is_empty());
    // A zombie has ended, though nothing may have reaped it yet.
    let gone = |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "));
    wait_until("the end of every child", || pids.lines().all(gone));
}

/// A home with these real toolchains, and an empty cache.
fn own_home(desk: &Desk, names: &[&str]) -> std::path::PathBuf {
    let real = tools("llvm-21").join("../..");
    fs::create_dir_all(desk.path("home/toolchains")).unwrap();
    names
        .iter()
        .for_each(|name| std::os::unix::fs::symlink(real.join(name), desk.path("home/toolchains").join(name)).unwrap());
    desk.path("home")
}

#[test]
fn a_folder_without_tools_is_refused() {
    let desk = Desk::new();
    desk.write("empty/README", "nothing");
    desk.run("run --toolchain empty").exits(2).says("has no tools");
    desk.run("run --toolchain llvm-99").exits(2).says("neither a folder nor a toolchain");
    desk.run("run --ptxas empty/README").exits(2).says("is no program");
    desk.run("toolchain install llvm-99").exits(2).says("the names are");
    desk.write("empty/llc", "not executable");
    desk.run("run --toolchain empty").exits(2).says("cannot run");
}

#[test]
fn a_tool_that_always_crashes_or_hangs_is_broken() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", "kill -SEGV $$");
    desk.run("run --toolchain tools").exits(2).says("is broken").says("signal 11");
    desk.wrap("tools", "llc", &format!("sleep 600 &\necho $! >> {}\nwait", desk.path("pids").display()));
    desk.run("run --toolchain tools --timeout 3s").exits(2).says("is broken").says("time limit");
    assert_gone(&desk.read("pids"));
}

#[test]
fn one_bad_kernel_does_not_cost_the_others_their_verdicts() {
    for (fault, rule) in [("kill -SEGV $$", "dies"), ("sleep 600", "hangs")] {
        let desk = Desk::new();
        desk.wrap(
            "tools",
            "llc",
            &format!("! grep -q 'call.*reduce.min.tile.1d.*i1 false' input.ll || {fault}\nreal \"$@\""),
        );
        desk.run(&format!("run tma.reduce:op=add,op=min,rank=1,rank=2,hint=no,mode=tile,route=intrinsic,opt=O0,{PLAIN} --toolchain tools --timeout 3s --out out")).exits(1);
        let results = desk.results("out");
        assert_eq!((results.totals.passed, results.totals.failed), (3, 1));
        assert_eq!(
            (results.findings[0].signature.rule.as_str(), results.findings[0].signature.dimensions.as_str()),
            (rule, "op=min")
        );
    }
}

#[test]
fn children_have_limits() {
    let desk = Desk::new();
    desk.wrap(
        "tools",
        "llc",
        &format!("echo $(ulimit -c) $(ulimit -v) > {}\nreal \"$@\"", desk.path("limits").display()),
    );
    desk.run(&format!("run {ONE} --toolchain tools --memory-limit 4096")).exits(0);
    assert_eq!(desk.read("limits").trim(), "0 4194304");
}

#[test]
fn ctrl_c_ends_the_children_and_keeps_the_results() {
    let desk = Desk::new();
    desk.wrap(
        "slow",
        "llc",
        &format!(
            "! grep -q reduce input.ll || {{ sleep 600 & echo $! >> {}; wait; }}\nreal \"$@\"",
            desk.path("pids").display()
        ),
    );
    let command = desk.command(&format!("run {ONE} --toolchain llvm-21 --toolchain slow --timeout 500s --out out"));
    let child = command.stdout_null().stderr_capture().unchecked().start().unwrap();
    wait_until("the hang", || fs::read_to_string(desk.path("pids")).is_ok_and(|pids| pids.ends_with('\n')));
    // SAFETY: `kill` takes no pointers, and the process is our child.
    unsafe { libc::kill(child.pids()[0] as libc::pid_t, libc::SIGINT) };
    let output = child.wait().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
    assert_gone(&desk.read("pids"));
    let results = desk.results("out");
    assert_eq!((results.totals.passed, results.totals.not_run, results.scope.complete), (1, 1, false));
}

#[test]
fn only_what_depends_on_a_changed_tool_runs_again() {
    let desk = Desk::new();
    let home = own_home(&desk, &["ptxas"]);
    let logging = |tool: &str| format!("echo {} >> {}\nreal \"$@\"", tool.to_uppercase(), desk.path("log").display());
    ["mlir-opt", "mlir-translate", "opt", "llc"].into_iter().for_each(|tool| desk.wrap("tools", tool, &logging(tool)));
    let run = |extra: &str, status| {
        desk.write("log", "");
        capture(desk.command(&format!("run {ONE} --toolchain tools --out out {extra}")).env("NVCONFORM_HOME", &home))
            .exits(status);
        (
            desk.results("out").totals.kernels,
            desk.read("log")
                .lines()
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    let all = (1, "LLC MLIR-OPT MLIR-TRANSLATE OPT".to_string());
    assert_eq!(run("", 0), all);
    assert_eq!(run("", 0), (0, String::new()));
    assert_eq!(run("--no-cache", 0), all);
    desk.wrap("tools", "llc", &format!("# rebuilt\n{}", logging("llc")));
    assert_eq!(run("", 0), (1, "LLC".into()));

    // The program that a wrapper runs is part of it.
    let inner = desk.script("inner", &tools("llvm-21").join("llc"), "real \"$@\"");
    desk.script("tools/llc", &inner, "real \"$@\"");
    run("", 0);
    desk.script("inner", &tools("llvm-21").join("llc"), &on_output("s/add.tile/min.tile/"));
    run("", 1);
}

#[test]
fn a_rebuilt_shared_library_gets_no_stale_answer() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", "");
    let build = |tool: std::path::PathBuf| {
        desk.write("library.cpp", format!("extern \"C\" const char *tool() {{ return \"{}\"; }}", tool.display()));
        duct::cmd!("c++", "-shared", "-fPIC", "library.cpp", "-o", "libtool.so").dir(desk.path("")).run().unwrap();
    };
    build(tools("llvm-21").join("llc"));
    desk.write("main.cpp", "#include <unistd.h>\nextern \"C\" const char *tool();\nint main(int, char **argv) { return execv(tool(), argv); }");
    duct::cmd!(
        "c++",
        "main.cpp",
        "-L.",
        "-ltool",
        format!("-Wl,-rpath,{}", desk.path("").display()),
        "-o",
        "tools/llc"
    )
    .dir(desk.path(""))
    .run()
    .unwrap();
    desk.run(&format!("run {ONE} --toolchain tools")).exits(0);
    build(desk.script("faulty", &tools("llvm-21").join("llc"), &on_output("s/add.tile/min.tile/")));
    desk.run(&format!("run {ONE} --toolchain tools")).exits(1);
}

#[test]
fn a_toolchain_without_mlir_runs_the_ir_routes() {
    let desk = Desk::new();
    desk.script("build/bin/llc", &tools("llvm-21").join("llc"), "real \"$@\"");
    desk.run(&format!("run tma.reduce:op=add,rank=1,hint=no,opt=O0,{PLAIN} --toolchain build --out out")).exits(0);
    assert_eq!((desk.results("out").totals.passed, desk.results("out").totals.unsupported), (1, 3));
    desk.run("toolchain list --toolchain build").exits(0).says("MLIR: no").says("sm_90a");
}

#[test]
fn without_llvm_as_the_wheel_leaves_ir_routes_not_run() {
    let desk = Desk::new();
    let command = desk.command(&format!("run tma.store:rank=1,hint=no,predicate=loaded,opt=O0,{PLAIN} --out out"));
    // The translator is still blamed, under the same id.
    capture(command.env("NVCONFORM_HOME", own_home(&desk, &["ptxas", "llvm-24"])))
        .exits(0)
        .says("toolchain install llvm-21")
        .says("Known findings (1)");
    assert_eq!(desk.results("out").totals.not_run, 2);
}

#[test]
fn an_install_survives_being_killed_and_a_second_one_beside_it() {
    let desk = Desk::new();
    let install = desk.command("toolchain install ptxas").env("NVCONFORM_HOME", desk.path("home"));
    let partial = || {
        fs::read_dir(desk.path("home/toolchains"))
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.file_name().to_string_lossy().contains("partial"))
    };
    let first = install.stdout_null().stderr_null().unchecked().start().unwrap();
    wait_until("the download", partial);
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(!desk.path("home/toolchains/ptxas").exists());

    let both = [0, 1].map(|_| install.stdout_null().stderr_capture().start().unwrap());
    let downloads = both
        .iter()
        .filter(|child| String::from_utf8_lossy(&child.wait().unwrap().stderr).contains("Downloading ptxas"));
    assert_eq!(downloads.count(), 1);
    assert!(
        duct::cmd!(desk.path("home/toolchains/ptxas/nvidia/cu13/bin/ptxas"), "--version")
            .read()
            .unwrap()
            .contains("V13.5")
    );
}
