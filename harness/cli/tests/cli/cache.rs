//! The cache saves work, and never changes an answer.

use crate::common::*;
use std::{fs, io::Write, os::unix::fs::symlink};

/// Returns the kernels that a compiler was given, and how many entries the cache has then.
fn run_with_own_cache(desk: &Desk, options: &str) -> (u64, usize) {
    let command = desk.command(&format!("run {ONE} --out out {options}"));
    capture(command.env("NVCONFORM_HOME", desk.path("home"))).exits(0);
    (desk.results("out").totals.kernels, fs::read_dir(desk.path("home/results")).unwrap().count())
}

#[test]
fn only_what_depends_on_a_changed_tool_runs_again() {
    let (desk, real) = (Desk::new(), tools("llvm-21"));
    own_home(&desk, &["ptxas"]);
    desk.wrap("tools/bin", "llc", "");
    symlink(real.join("../lib"), desk.path("tools/lib")).unwrap();
    // The program runs as before with a byte after its end, but it has other contents.
    let rebuild = |byte: u8| {
        fs::copy(real.join("llc"), desk.path("draft")).unwrap();
        fs::File::options().append(true).open(desk.path("draft")).unwrap().write_all(&[byte]).unwrap();
        duct::cmd!("cp", desk.path("draft"), desk.path("tools/bin/llc")).run().unwrap();
    };
    let run = |options: &str| run_with_own_cache(&desk, &format!("--toolchain tools {options}"));
    rebuild(0);
    let (compiled, entries) = run("");
    assert_eq!((compiled, run(""), run("--no-cache")), (1, (0, entries), (1, entries)));
    rebuild(1);
    // Only llc has run again: for its version, its probes and the kernel.
    let (compiled, more) = run("");
    assert!(compiled == 1 && more - entries < entries / 4, "{entries} entries, and then {more}");
}

#[test]
fn a_wrapper_is_never_cached() {
    let (desk, real) = (Desk::new(), tools("llvm-21").join("llc"));
    desk.wrap("tools", "llc", "exec \"$(cat \"$(dirname \"$0\")/../choice\")\" \"$@\"");
    let faulty = desk.script("faulty", &real, &on_output("s/add.tile/min.tile/"));
    let follows_its_choice = || {
        for (tool, status) in [(&real, 0), (&faulty, 1), (&real, 0)] {
            desk.write("choice", tool.to_str().unwrap());
            desk.run(&format!("run {ONE} --toolchain tools")).exits(status);
        }
    };
    follows_its_choice();

    let launcher = format!(
        "#include <fstream>\n#include <unistd.h>\nint main(int, char **argv) {{ std::string tool; \
         std::ifstream({:?}) >> tool; return execv(tool.c_str(), argv); }}",
        desk.path("choice")
    );
    duct::cmd!("c++", desk.write("launcher.cpp", launcher), "-o", desk.path("tools/llc")).run().unwrap();
    follows_its_choice();
}

#[test]
fn a_changed_shared_library_gets_no_stale_answer() {
    let desk = Desk::new();
    own_home(&desk, &["ptxas", "llvm-21"]);
    let compiled = |version: u32| {
        let source = desk.write("library.cpp", format!("int version = {version};"));
        duct::cmd!("c++", "-shared", "-fPIC", source, "-o", desk.path("library.so")).run().unwrap();
        let command =
            desk.command(&format!("run {ONE} --toolchain llvm-21 --out out")).env("NVCONFORM_HOME", desk.path("home"));
        capture(command.env("LD_PRELOAD", desk.path("library.so"))).exits(0);
        desk.results("out").totals.kernels
    };
    assert_eq!([1, 1, 2].map(compiled), [1, 0, 1]);
}

#[test]
fn a_damaged_cache_only_costs_time() {
    let (desk, mut rng) = (Desk::new(), fastrand::Rng::with_seed(5));
    own_home(&desk, &["ptxas", "llvm-21"]);
    let first = run_with_own_cache(&desk, "--toolchain llvm-21");
    for entry in fs::read_dir(desk.path("home/results")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        let at = rng.usize(..bytes.len());
        bytes[at] ^= 1 << rng.u8(..8);
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(run_with_own_cache(&desk, "--toolchain llvm-21"), first);
}
