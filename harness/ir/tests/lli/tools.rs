//! LLVM's `lli` and `opt`.

use nvconform_toolchain::{Home, LLVM_AS};
use std::{path::PathBuf, sync::LazyLock, time::Duration};

/// The pinned package of `llvm-as` has all the tools of LLVM 22, so the tests meet the same back end everywhere.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| Home::from_environment().unwrap().install(LLVM_AS).unwrap());

/// A tool takes about a second. This only keeps one that loops from hanging the tests.
const PATIENCE: Duration = Duration::from_secs(300);

fn output(tool: &str, arguments: &[&str], module: &str) -> Vec<u8> {
    let command = duct::cmd(FOLDER.join(tool), arguments).stdin_bytes(module);
    let child = command.stdout_capture().stderr_capture().unchecked().start().unwrap();
    if child.wait_timeout(PATIENCE).unwrap().is_none() {
        child.kill().unwrap();
        panic!("{tool} does not end");
    }
    let output = child.into_output().unwrap();
    assert!(output.status.success(), "{tool} fails: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// What a module's `main` writes. AVX is off because its conversion to bfloat flushes subnormals, against the LangRef.
/// CodeGenPrepare is off because it does not end on some of the programs.
pub fn lli(module: &str) -> Vec<u8> {
    output("lli", &["-O0", "-mcpu=generic", "-mattr=-avx", "-disable-cgp"], module)
}

/// A module after some passes, for NVPTX. `opt` verifies its input first.
pub fn opt(passes: &str, module: &str) -> String {
    let arguments = ["-S", "-mtriple=nvptx64-nvidia-cuda", &format!("-passes={passes}")];
    String::from_utf8(output("opt", &arguments, module)).unwrap()
}
