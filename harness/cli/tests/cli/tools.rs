//! Finding, installing, caching and surviving tools.

use crate::common::*;
use std::fs;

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
    send_signal(&child, libc::SIGINT);
    let output = child.wait().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
    assert_gone(&desk.read("pids"));
    let results = desk.results("out");
    assert_eq!((results.totals.passed, results.totals.not_run, results.scope.complete), (1, 1, false));
}

#[test]
fn a_toolchain_without_mlir_runs_the_ir_routes() {
    let desk = Desk::new();
    desk.script("build/bin/llc", &tools("llvm-21").join("llc"), "real \"$@\"");
    desk.run(&format!("run tma.reduce:op=add,rank=1,hint=no,opt=O0,{USUAL_MAP},{PLAIN} --toolchain build --out out"))
        .exits(0);
    assert_eq!((desk.results("out").totals.passed, desk.results("out").totals.unsupported), (1, 3));
    desk.run("toolchain list --toolchain build").exits(0).says("MLIR: no").says("sm_90a");
}

#[test]
fn the_wheel_gets_its_llvm_as_whatever_pip_is_set_to() {
    let (desk, words) =
        (Desk::new(), format!("run tma.store:rank=1,hint=no,predicate=loaded,opt=O0,{USUAL_MAP},{PLAIN} --out out"));
    let command = desk.command(&words).env("NVCONFORM_HOME", own_home(&desk, &["ptxas", "llvm-24"]));
    // Without an index the install fails. The translator is still blamed, under the same id.
    let offline = command.env("PIP_NO_INDEX", "1");
    capture(offline).exits(3).says("toolchain install llvm-as").says("Known findings (1)");
    assert_eq!(desk.results("out").totals.not_run, 2);

    let settings =
        [("PIP_USER", "1"), ("PIP_REQUIRE_VIRTUALENV", "1"), ("PIP_PREFIX", "elsewhere"), ("PIP_ROOT", "other")];
    capture(settings.iter().fold(command, |command, (name, value)| command.env(name, value))).exits(0);
    assert_eq!(desk.results("out").totals.not_run, 0);
    assert!(!desk.path("home/toolchains/llvm-21").exists());
}

#[test]
fn a_ptxas_that_does_not_assemble_is_broken() {
    let (desk, real) = (Desk::new(), tools("ptxas").join("ptxas"));
    desk.run(&format!("run {ONE} --ptxas /bin/true")).exits(2).says("is broken").says("writes no cubin");
    desk.script("lazy", &real, "! grep -qs reduce input.ptx || exit 0\nreal \"$@\"");
    desk.run(&format!("run {ONE} --ptxas ./lazy")).exits(2).says("writes no cubin");
    desk.script("eager", &real, "printf '\\177ELF' > output.cubin");
    desk.run(&format!("run {ONE} --ptxas ./eager")).exits(2).says("accepts an instruction that does not exist");
    desk.run(&format!("run {ONE} --ptxas 13.0.88 --out out")).exits(0);
    assert_eq!(desk.results("out").scope.ptxas, "13.0.88");
}

#[test]
fn a_tool_without_room_or_time_is_no_finding() {
    let desk = Desk::new();
    let on_reduce =
        |body: &str| desk.wrap("tools", "llc", &format!("! grep -qs reduce input.ll || {{ {body}; }}\nreal \"$@\""));
    let run = |options: &str| desk.command(&format!("run {ONE} --toolchain tools {options}"));
    on_reduce("echo 'LLVM ERROR: IO failure on output stream: No space left on device' >&2; kill -ABRT $$");
    capture(run("")).exits(2).says("set TMPDIR");
    // The trial write fails, as under a quota, and the tool dies without a word.
    on_reduce("ln -s /dev/full .trial; kill -SEGV $$");
    capture(run("")).exits(2).says("No space left");
    capture(run("").env("TMPDIR", desk.path("absent"))).exits(2).says("set TMPDIR");

    // Someone else's signal costs a second try.
    on_reduce(&format!("! mkdir {} 2> said || kill -KILL $$", desk.path("killed").display()));
    capture(run("")).exits(0);
    desk.wrap("tools", "llc", "sleep 1\n! grep -qs reduce input.ll || sleep 600\nreal \"$@\"");
    capture(run("--timeout 3s")).exits(2).says("--timeout is too short");
    capture(run("--timeout 0s")).exits(2).says("above zero");
}

#[test]
fn a_name_that_is_also_a_folder_of_tools_is_refused() {
    let desk = Desk::new();
    desk.write("llvm-21/notes.txt", "no tools are here");
    desk.run(&format!("run {ONE} --toolchain llvm-21")).exits(0);
    desk.wrap("llvm-21", "llc", &on_output("s/add.tile/min.tile/"));
    desk.run(&format!("run {ONE} --toolchain llvm-21")).exits(2).says("./llvm-21");
    desk.run(&format!("run {ONE} --toolchain ./llvm-21")).exits(1);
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
