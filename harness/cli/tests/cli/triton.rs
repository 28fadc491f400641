//! Kernels that Triton compiles. These tests are ignored by default, since they install it from PyPI.

use crate::common::*;
use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// The folders that `tests/triton/kernels.py` writes.
fn compiled() -> &'static [PathBuf] {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/triton");
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("triton");
        let (wanted, packages, out) = (sources.join("requirements.txt"), root.join("packages"), root.join("kernels"));
        if fs::read(packages.join("requirements.txt")).ok() != fs::read(&wanted).ok() {
            let pip =
                duct::cmd!("python3", "-m", "pip", "install", "-q", "--upgrade", "--target", &packages, "-r", &wanted);
            pip.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0").run().unwrap();
            fs::copy(&wanted, packages.join("requirements.txt")).unwrap();
        }
        _ = fs::remove_dir_all(&out);
        let script = duct::cmd!("python3", sources.join("kernels.py"), &out);
        script.env("PYTHONPATH", packages).env("TRITON_HOME", root).run().unwrap();
        fs::read_dir(out).unwrap().map(|entry| entry.unwrap().path()).collect()
    });
    &FOLDERS
}

#[test]
#[ignore = "installs Triton"]
fn triton_kernels_give_the_numbers_of_numpy_under_any_schedule() {
    assert_eq!(compiled().len(), 17);
    for (folder, seed) in compiled().iter().flat_map(|folder| [(folder, 0), (folder, 1)]) {
        let desk = Desk::new();
        std::os::unix::fs::symlink(folder, desk.path("in")).unwrap();
        desk.run(&format!("emulate in/kernel.ptx --launch in/launch.toml --seed {seed} --out out")).exits(0);
        for file in fs::read_dir(folder.join("expected")).unwrap().map(|entry| entry.unwrap().path()) {
            let actual = fs::read(desk.path("out").join(file.file_name().unwrap()).with_extension("bin")).unwrap();
            let expected = fs::read(&file).unwrap();
            let floats =
                |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| f32::from_le_bytes(*word)).collect::<Vec<_>>();
            let is_near =
                || floats(&actual).iter().zip(floats(&expected)).all(|(a, b)| (a - b).abs() <= 1e-5 * b.abs());
            let may_be_near = file.extension().unwrap() == "f32" && actual.len() == expected.len();
            assert!(actual == expected || may_be_near && is_near(), "{}", file.display());
        }
    }
}

/// A wrapper that breaks one kernel's PTX shows that its results are really compared, and not all left open.
#[test]
#[ignore = "installs Triton"]
fn the_ir_of_triton_kernels_keeps_its_meaning() {
    let for_hopper = compiled().iter().filter(|folder| folder.to_string_lossy().ends_with("sm_90"));
    for folder in for_hopper {
        let desk = Desk::new();
        std::os::unix::fs::symlink(folder, desk.path("in")).unwrap();
        let check = |tools: &str| {
            desk.run(&format!("check in/kernel.llir --launch in/launch.toml --target sm_90a {tools} --out out"))
        };
        // Triton's LLVM has attributes that LLVM 21 cannot read.
        for name in home().installed().into_iter().filter(|name| ["llvm-22", "llvm-24"].contains(&&**name)) {
            check(&format!("--toolchain {name}")).says("1 executed in the emulator");
            assert!(desk.results("out").findings.is_empty(), "{} on {name}", folder.display());
        }

        if folder.ends_with("normalise-sm_90") {
            let sed = r"s/(add|mul)(\.rn)?\.f32/sub.rn.f32/";
            desk.wrap(
                "tools",
                "iree-opt",
                &format!("real \"$@\" || exit\n[ ! -f module_e_v.ptx ] || sed -i -E '{sed}' module_e_v.ptx"),
            );
            check("--toolchain tools").exits(1).says("wrong-code");
        }
    }
}
