//! Only what we wrote is overwritten or deleted, and never someone's only results.

use crate::common::*;
use nvconform_campaign::{results::Results, store::stored_runs};
use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

/// It shows the known finding [`ID`].
const PREDICATED: &str =
    "run tma.store:rank=1,hint=no,predicate=false,route=mlir,opt=O0,around=plain --target sm_90 --no-known";
const ID: &str = "a8e741ca28";
const GOOD_IR: &str = "define void @f() {\n  ret void\n}\n";

/// The commands whose results are under `runs/`, from the latest.
fn commands(desk: &Desk, out: &str) -> Vec<String> {
    stored_runs(&desk.path(out)).skip(1).map(|results| results.unwrap().scope.command).collect()
}

#[test]
fn later_commands_keep_earlier_results() {
    let desk = Desk::new();
    desk.run(PREDICATED).exits(1);
    let case = format!("nvconform-out/{}", desk.results("nvconform-out").findings[0].case);
    desk.write("good.ll", GOOD_IR);
    desk.run("check good.ll").exits(0);
    desk.run(&format!("minimize {ONE}")).exits(0);
    desk.run("sweep nvvm.unheard").exits(2);
    desk.run("run --toolchain nowhere").exits(2);
    assert_eq!(commands(&desk, "nvconform-out"), ["minimize", "check", "run"]);
    assert_eq!(desk.results("nvconform-out").scope.command, "minimize");
    desk.run("report nvconform-out").exits(0);
    assert!(desk.read("nvconform-out/report/index.html").contains("minimize, seed 0"));
    desk.run(&format!("explain {ID} --no-known")).exits(1);
    desk.run(&format!("accept {ID} --reason kept")).exits(0);
    desk.run("accept 0123456789 --reason none").exits(2).says("no results in nvconform-out have");

    // An edited case, and results whose copy is gone, are all that there is of them.
    let edited = desk.read(&case) + "# my note\n";
    desk.write(&case, &edited);
    fs::remove_dir_all(desk.path("nvconform-out/runs")).unwrap();
    desk.run(PREDICATED).exits(1).says("is kept as");
    assert_eq!(desk.read(&case.replace("cases/", "kept/1/cases/")), edited);
    assert_eq!(commands(&desk, "nvconform-out"), ["run", "minimize"]);
}

#[test]
fn commands_at_once_on_one_folder_lose_nothing() {
    let desk = Desk::new();
    let start = |seed| desk.command(&format!("run {ONE} --seed {seed}")).stdout_null().start().unwrap();
    (0..6).map(start).collect::<Vec<_>>().iter().for_each(|child| _ = child.wait().unwrap());
    let runs: Vec<Results> = stored_runs(&desk.path("nvconform-out")).skip(1).map(Result::unwrap).collect();
    let mut seeds: Vec<_> = runs.iter().filter(|own| own.scope.complete).map(|own| own.scope.seed).collect();
    seeds.sort_unstable();
    assert_eq!((seeds, runs.len()), (vec![0, 1, 2, 3, 4, 5], 6));
}

#[test]
fn a_killed_command_leaves_what_it_had_found() {
    let desk = Desk::new();
    desk.run(&format!("run {ONE}")).exits(0);
    // The tool hangs as soon as the failure is minimised.
    let stall = format!("! grep -qs reduce input.ll || mkdir {} 2> said || sleep 60", desk.path("once").display());
    desk.wrap("tools", "llc", &format!("{stall}\n{}", on_output("s/add.tile/min.tile/")));
    let child = desk.command(&format!("run {ONE} --toolchain tools --timeout 500s")).unchecked().start().unwrap();
    wait_until("a save", || !desk.results("nvconform-out").suspects.is_empty());
    send_signal(&child, libc::SIGKILL);
    child.wait().unwrap();
    let results = desk.results("nvconform-out");
    assert_eq!((results.scope.complete, results.totals.failed), (false, 1));
    assert_eq!(commands(&desk, "nvconform-out"), ["run", "run"]);
    desk.wrap("tools", "llc", &on_output("s/add.tile/min.tile/"));
    desk.run(&format!("replay nvconform-out/{} --toolchain tools", results.suspects[0].case)).exits(1);
}

#[test]
fn files_of_the_users_are_never_replaced() {
    let desk = Desk::new();
    desk.run(&format!("{PREDICATED} --out out")).exits(1);
    let own = ["index.html", "results.json", "mine.mlir", "findings/mybug/issue.md", "findings/mybug/index.html"];
    own.iter().for_each(|name| _ = desk.write(name, "{\"mine\": true}"));
    desk.write("good.ll", GOOD_IR);
    desk.run("report out --out .").exits(2).says("did not write ./index.html");
    desk.run("check good.ll --out .").exits(2).says("will not replace ./results.json");
    desk.run("merge out --out .").exits(2).says("will not replace ./results.json");
    desk.run(&format!("bundle {ONE} -o mine.mlir")).exits(2).says("is no bundle");
    desk.run(&format!("bundle {ONE} -o /dev/null")).exits(2).says("no plain file");
    own.iter().for_each(|name| assert_eq!(desk.read(name), "{\"mine\": true}"));
    assert!(!desk.path("style.css").exists() && !desk.path("runs").exists());

    fs::remove_file(desk.path("index.html")).unwrap();
    desk.run("report out --out .").exits(0);
    assert!(desk.path("findings/mybug/issue.md").exists());
    (0..2).for_each(|_| _ = desk.run(&format!("bundle {ONE} -o own.bundle")).exits(0));
}

#[test]
fn a_later_report_keeps_notes_and_edits() {
    let (desk, folder) = (Desk::new(), format!("nvconform-out/report/findings/{ID}"));
    desk.run(PREDICATED).exits(1);
    desk.run("report nvconform-out").exits(0);
    desk.write(&format!("{folder}/notes.md"), "notes");
    desk.write(&format!("{folder}/issue.md"), "reworded");
    desk.run("report nvconform-out").exits(0).says("is kept as");
    assert!(desk.read(&format!("{folder}/issue.md")).contains("## Expected"));
    assert_eq!(desk.read(&format!("nvconform-out/report/kept/1/findings/{ID}/issue.md")), "reworded");

    desk.run(&format!("run {ONE}")).exits(0);
    desk.run("report nvconform-out").exits(0);
    let left: Vec<_> = fs::read_dir(desk.path(&folder)).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["notes.md"]);
}

#[test]
fn accept_writes_through_a_link_and_beside_other_cases() {
    let desk = Desk::new();
    desk.run(PREDICATED).exits(1);
    fs::set_permissions(desk.write("team.toml", "format = 1\n"), fs::Permissions::from_mode(0o640)).unwrap();
    desk.write(&format!("corpus/regressions/{ID}.toml"), "# a draft of mine");
    symlink("../team.toml", desk.path("corpus/known.toml")).unwrap();
    desk.run(&format!("accept {ID} --reason shared")).exits(0);
    assert!(desk.path("corpus/known.toml").is_symlink() && desk.read("team.toml").contains(ID));
    assert_eq!(fs::metadata(desk.path("team.toml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(desk.read(&format!("corpus/regressions/{ID}.toml")), "# a draft of mine");
    assert!(desk.read(&format!("corpus/regressions/{ID}-2.toml")).contains("[finding]"));
}

#[test]
fn an_unwritable_folder_is_refused_before_any_tool_runs() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &format!("touch {}\nreal \"$@\"", desk.path("ran").display()));
    desk.write("file", "no folder");
    // Not even root can write to /proc.
    for command in ["run", "sweep", "bundle", &format!("minimize {ONE}")] {
        for out in ["file/out", "/proc/sys"] {
            desk.run(&format!("{command} --toolchain tools --out {out}")).exits(2).says("cannot write");
        }
    }
    assert!(!desk.path("ran").exists());
}

#[test]
fn merging_again_counts_nothing_twice() {
    let desk = Desk::new();
    desk.write("good.ll", GOOD_IR);
    desk.run(&format!("run {ONE} --out one")).exits(0);
    desk.run("check good.ll --out two").exits(0);
    desk.run("check good.ll --target sm_80 --toolchain llvm-21 --out three").exits(0);
    desk.run("merge two three --out other").exits(0);
    for options in ["", "", "--partial"] {
        desk.run(&format!("merge one two --out one {options}")).exits(0);
        assert_eq!(desk.results("one").totals.passed, 2);
    }
    assert_eq!(commands(&desk, "one").last().unwrap(), "run");
    desk.run("merge one other --out all").exits(2).says("some of the same cases");
    desk.run("merge two two --partial --out all").exits(0);
    assert_eq!(desk.results("all").totals.passed, 1);
}
