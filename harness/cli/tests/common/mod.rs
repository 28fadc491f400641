//! The real tools, and wrappers around them. A tool that cannot be installed fails the test.
// Each test binary uses its own part of this.
#![allow(dead_code)]

use nvconform_campaign::results::Results;
use nvconform_toolchain::Home;
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_nvconform");

/// The common dimensions at their plainest, which leaves a family its forms and routes.
pub const PLAIN: &str = "flaw=none,short=no,operands=loaded,pointers=loaded,around=plain,target=auto,ptx=auto";

/// The plainest way in which a TMA op gets its tensor map.
pub const USUAL_MAP: &str = "map=global,function=kernel";

/// One kernel, which passes through every tool.
pub const ONE: &str = "tma.reduce:op=add,mode=tile,rank=1,hint=no,route=mlir,opt=O2,flaw=none,short=no,operands=loaded,pointers=loaded,around=plain,target=auto,ptx=auto";

/// A fault for `sed` to plant in PTX.
pub const MIN_TO_MAX: &str = r"s/\.min\./.max./";

pub fn home() -> &'static Home {
    static HOME: LazyLock<Home> = LazyLock::new(|| {
        let home = Home::from_environment().unwrap();
        ["llvm-24", "llvm-as", "llvm-21", "ptxas"].into_iter().for_each(|name| _ = home.install(name).unwrap());
        home
    });
    &HOME
}

pub fn tools(name: &str) -> PathBuf {
    home().install(name).unwrap()
}

pub fn corpus() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus")
}

/// A folder to run the binary in.
pub struct Desk(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub fn capture(command: duct::Expression) -> Ran {
    let output = command.stdin_null().stdout_capture().stderr_capture().unchecked().run().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Desk {
    pub fn new() -> Desk {
        home();
        Desk(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // It may be a link to a real tool, which must not be written through.
        _ = fs::remove_file(&path);
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words are split at spaces. No test depends on whether the machine has a GPU.
    pub fn command(&self, words: &str) -> duct::Expression {
        let gpu = if words.contains("--gpu") || !words.starts_with("run") { "" } else { "--gpu off" };
        let command = duct::cmd(BINARY, words.split_whitespace().chain(gpu.split_whitespace())).dir(self.0.path());
        let command = command.env("CUDA_VISIBLE_DEVICES", "").env("RUST_BACKTRACE", "0");
        ["NVCONFORM_TOOLCHAIN", "NVCONFORM_PTXAS", "NVCONFORM_KNOWN"]
            .into_iter()
            .fold(command, |command, name| command.env_remove(name))
    }

    pub fn run(&self, words: &str) -> Ran {
        capture(self.command(words))
    }

    pub fn results(&self, folder: &str) -> Results {
        Results::read(&self.path(folder)).unwrap()
    }

    /// A shell script in which `real` runs the real tool on the script's arguments.
    pub fn script(&self, name: &str, real: &Path, body: &str) -> PathBuf {
        // A file that this process has open for writing cannot be run by a child that another test has forked.
        let draft = self
            .write(&format!("{name}.draft"), format!("#!/bin/sh\nreal() {{ '{}' \"$@\"; }}\n{body}\n", real.display()));
        _ = fs::remove_file(self.path(name));
        duct::cmd!("cp", &draft, self.path(name)).run().unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self.path(name)
    }

    /// Makes `folder` a toolchain of the real tools, with `tool` replaced by a script.
    pub fn wrap(&self, folder: &str, tool: &str, body: &str) {
        let real = tools(if tool == "iree-opt" { "llvm-24" } else { "llvm-21" });
        fs::create_dir_all(self.path(folder)).unwrap();
        for name in ["mlir-opt", "mlir-translate", "opt", "llc"].into_iter().filter(|_| tool != "iree-opt") {
            _ = std::os::unix::fs::symlink(real.join(name), self.path(folder).join(name));
        }
        self.script(&format!("{folder}/{tool}"), &real.join(tool), body);
    }
}

/// A wrapper's body that edits what the tool prints.
pub fn on_output(sed: &str) -> String {
    format!("real \"$@\" > printed || exit\nsed -E '{sed}' printed")
}

pub fn wait_until(what: &str, done: impl Fn() -> bool) {
    assert!(
        (0..2400).any(|_| done() || {
            std::thread::sleep(Duration::from_millis(50));
            false
        }),
        "{what} never happened"
    );
}

pub fn assert_gone(pids: &str) {
    assert!(!pids.is_empty());
    // A zombie has ended, though nothing may have reaped it yet.
    let gone = |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "));
    wait_until("the end of every child", || pids.lines().all(gone));
}

/// A home with these real toolchains, and an empty cache.
pub fn own_home(desk: &Desk, names: &[&str]) -> PathBuf {
    let real = tools("llvm-21").join("../..");
    fs::create_dir_all(desk.path("home/toolchains")).unwrap();
    names
        .iter()
        .for_each(|name| std::os::unix::fs::symlink(real.join(name), desk.path("home/toolchains").join(name)).unwrap());
    desk.path("home")
}

pub fn send_signal(child: &duct::Handle, signal: libc::c_int) {
    // SAFETY: `kill` takes no pointers, and the process is our child.
    unsafe { libc::kill(child.pids()[0] as libc::pid_t, signal) };
}
