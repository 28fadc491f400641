//! Installs the pinned tools into the user's cache folder, with pip and without root.

use crate::{
    Package,
    child::{Ending, check_stop, supervise},
    package::Origin,
};
use anyhow::{Context, Result, bail};
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

/// It installs conda-forge's packages where there is no conda.
const RATTLER: &str = "py-rattler==0.30.0";

/// A user's settings may say where and how pip installs their own packages. These undo that for ours, and leave alone
/// the settings that say where packages come from.
const PIP_SETTINGS: [(&str, &str); 5] = [
    ("PIP_USER", "0"),
    ("PIP_REQUIRE_VIRTUALENV", "0"),
    ("PIP_REQUIRE_VENV", "0"),
    ("PIP_REQUIRE_HASHES", "0"),
    ("PIP_DRY_RUN", "0"),
];

/// The folder that holds installed tools and cached results.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `$NVCONFORM_HOME`, or `nvconform` in the user's cache folder.
    pub fn from_environment() -> Result<Home> {
        let chosen = std::env::var_os("NVCONFORM_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("nvconform")));
        Ok(Home(std::path::absolute(chosen.context("there is no cache folder; set NVCONFORM_HOME")?)?))
    }

    pub fn results(&self) -> PathBuf {
        self.0.join("results")
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.0.join("toolchains").join(name)
    }

    /// The folder of an installed package's programs.
    pub fn tools(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder(name).join(Package::named(name)?.tools)).filter(|tools| tools.is_dir())
    }

    /// Returns the folder of the package's programs. It appears only when it is complete, and a second install waits
    /// for the first.
    pub fn install(&self, name: &str) -> Result<PathBuf> {
        let Some(package) = Package::named(name) else {
            let names = Package::pinned().map(|package| package.name);
            bail!(
                "cannot install `{name}`; the names are {}, and ptxas-VERSION. Debian's LLVM comes from apt: \
                 llvm-22 and mlir-22-tools",
                names.join(", ")
            );
        };
        if let Some(tools) = self.tools(name) {
            return Ok(tools);
        }
        let (folder, toolchains) = (self.folder(name), self.folder(""));
        fs::create_dir_all(&toolchains).with_context(|| format!("cannot create {}", toolchains.display()))?;
        let lock = fs::File::create(self.folder(&format!("{name}.lock")))?;
        while let Err(busy) = lock.try_lock() {
            anyhow::ensure!(matches!(busy, fs::TryLockError::WouldBlock), busy);
            check_stop(None)?;
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        if self.tools(name).is_none() {
            anyhow::ensure!(
                fs::read_dir(&folder).into_iter().flatten().next().is_none(),
                "{} does not hold the tools of {name}; move it away, and they will be installed there",
                folder.display()
            );
            eprintln!("Downloading {name} ({}; {} on disk) into {}", package.origin(), package.size, folder.display());
            // A killed install leaves its work behind.
            let prefix = format!("{name}.partial");
            let leftovers = fs::read_dir(&toolchains)?
                .flatten()
                .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
            leftovers.for_each(|entry| _ = fs::remove_dir_all(entry.path()));
            let work = tempfile::Builder::new().prefix(&prefix).tempdir_in(&toolchains)?;
            download(&package, work.path()).with_context(|| format!("cannot install {name}"))?;
            fs::rename(work.path().join("root"), &folder)?;
        }
        self.tools(name).with_context(|| format!("{} does not hold the expected tools", package.origin()))
    }
}

/// Fills `work/root`.
fn download(package: &Package, work: &Path) -> Result<()> {
    let python = |arguments: &[&str]| {
        let log = work.join("log");
        let command = duct::cmd("python3", arguments.iter().map(OsStr::new))
            .dir(work)
            .env("TMPDIR", work)
            .env("PYTHONPATH", work.join("rattler"));
        let command = PIP_SETTINGS.iter().fold(command, |command, (name, value)| command.env(name, value));
        match supervise(command.stderr_to_stdout().stdout_path(&log), None, None) {
            Ok(Ending::Exited(0)) => Ok(()),
            Ok(_) => bail!("{}", String::from_utf8_lossy(&fs::read(log)?).trim()),
            Err(error) if error.is::<crate::Interrupted>() => Err(error),
            Err(error) => Err(error.context("installing needs python3 with pip")),
        }
    };
    let pip = |requirement: &str, folder: &str| {
        python(&[
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--only-binary=:all:",
            "--prefix=",
            "--root=/",
            "--target",
            folder,
            requirement,
        ])
    };
    match &package.origin {
        Origin::Wheel(requirement) => pip(requirement, "root"),
        Origin::CondaForge(specifications) => {
            pip(RATTLER, "rattler")?;
            python(&[&["-c", include_str!("install_conda.py")], *specifications].concat())
        }
    }
}
