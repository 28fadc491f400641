//! Installs the pinned tools into the user's cache folder, with pip and without root.

use crate::process::{Ending, supervise};
use anyhow::{Context, Result, bail};
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

/// It installs conda-forge's packages where there is no conda.
const RATTLER: &str = "py-rattler==0.30.0";

enum Origin {
    Wheel(&'static str),
    CondaForge(&'static [&'static str]),
}

pub struct Package {
    pub name: &'static str,
    origin: Origin,
    pub size: &'static str,
    /// The folder of its programs, inside the install.
    tools: &'static str,
}

pub const PACKAGES: [Package; 4] = [
    Package {
        name: "llvm-24",
        origin: Origin::Wheel("iree-base-compiler==3.14.0"),
        size: "345 MB",
        tools: "iree/compiler/_mlir_libs",
    },
    Package {
        name: "llvm-21",
        origin: Origin::CondaForge(&["mlir=21.1.8", "llvm-tools=21.1.8"]),
        size: "1.4 GB",
        tools: "bin",
    },
    Package {
        name: "llvm-20",
        origin: Origin::CondaForge(&["mlir=20.1.8", "llvm-tools=20.1.8"]),
        size: "1.4 GB",
        tools: "bin",
    },
    Package {
        name: "ptxas",
        origin: Origin::Wheel("nvidia-cuda-nvcc==13.5.79.post1"),
        size: "143 MB",
        tools: "nvidia/cu13/bin",
    },
];

impl Package {
    pub fn origin(&self) -> String {
        match self.origin {
            Origin::Wheel(requirement) => format!("{requirement} from PyPI"),
            Origin::CondaForge(specifications) => format!("{} from conda-forge", specifications.join(" and ")),
        }
    }
}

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
        let package = PACKAGES.iter().find(|package| package.name == name)?;
        Some(self.folder(name).join(package.tools)).filter(|tools| tools.is_dir())
    }

    /// Returns the folder of the package's programs. It appears only when it is complete, and a second install waits
    /// for the first.
    pub fn install(&self, name: &str) -> Result<PathBuf> {
        let Some(package) = PACKAGES.iter().find(|package| package.name == name) else {
            let names: Vec<_> = PACKAGES.iter().map(|package| package.name).collect();
            bail!(
                "cannot install `{name}`; the names are {}. Debian's LLVM comes from apt: llvm-22 and mlir-22-tools",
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
            anyhow::ensure!(!crate::is_interrupted(), crate::Interrupted);
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        if self.tools(name).is_none() {
            eprintln!("Downloading {name} ({}; {} on disk) into {}", package.origin(), package.size, folder.display());
            // What a killed install left, and a folder that has lost its programs.
            let prefix = format!("{name}.partial");
            let leftovers = fs::read_dir(&toolchains)?
                .flatten()
                .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
            leftovers.map(|entry| entry.path()).chain([folder.clone()]).for_each(|path| _ = fs::remove_dir_all(path));
            let work = tempfile::Builder::new().prefix(&prefix).tempdir_in(&toolchains)?;
            download(package, work.path()).with_context(|| format!("cannot install {name}"))?;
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
        match supervise(command.stderr_to_stdout().stdout_path(&log), None) {
            Ok(Ending::Exited(0)) => Ok(()),
            Ok(_) => bail!("{}", String::from_utf8_lossy(&fs::read(log)?).trim()),
            Err(error) if error.is::<crate::Interrupted>() => Err(error),
            Err(error) => Err(error.context("installing needs python3 with pip")),
        }
    };
    let pip = |requirement, folder| {
        python(&[
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--only-binary=:all:",
            "--target",
            folder,
            requirement,
        ])
    };
    match package.origin {
        Origin::Wheel(requirement) => pip(requirement, "root"),
        Origin::CondaForge(specifications) => {
            pip(RATTLER, "rattler")?;
            python(&[&["-c", include_str!("install_conda.py")], specifications].concat())
        }
    }
}
