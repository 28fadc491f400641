//! Opening a toolchain by its name or its folder.

use crate::{Home, PACKAGES, Runner, Unit, folder::Folder, pattern, process::Invocation, wheel::Wheel};
use anyhow::{Context, Result, bail};
use nvconform_isa::{Layer, Probe, PtxVersion, Support, Target};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, RwLock},
};

pub(crate) enum Kind {
    Folder(Folder),
    Wheel(Wheel),
}

pub struct Toolchain {
    /// As the user gave it.
    pub name: String,
    /// What the tool says of itself. It labels results, and decides nothing that is tested.
    pub version: String,
    /// Where the tools are.
    pub folder: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) runner: Arc<Runner>,
    pub(crate) probes: RwLock<HashMap<Probe, Support>>,
    pub(crate) custom_forms: RwLock<HashMap<String, String>>,
    pub(crate) targets: RwLock<HashMap<(Target, PtxVersion), bool>>,
}

/// Why a toolchain cannot take a way through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// It has no such way.
    Unsupported(&'static str),
    /// It could, after an install.
    NotInstalled(&'static str),
}

impl Home {
    /// The names that open without an install: ours, and Debian's.
    pub fn installed(&self) -> Vec<String> {
        let debian = std::fs::read_dir("/usr/lib")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned());
        let names = PACKAGES.iter().map(|package| package.name.to_string()).chain(debian);
        let mut names: Vec<_> = names.filter(|name| name.starts_with("llvm-") && self.find(name).is_some()).collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        names.dedup();
        names
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let debian = Path::new("/usr/lib").join(name).join("bin");
        // Debian's folder comes with clang too, without the tools that matter here.
        let complete =
            pattern!(r"^llvm-\d+$").is_match(name) && ["llc", "mlir-opt"].iter().all(|tool| debian.join(tool).exists());
        self.tools(name).or(complete.then_some(debian))
    }
}

impl Toolchain {
    /// `name` is a folder, an installed toolchain, or one to install now.
    pub fn open(name: &str, home: &Home, runner: Arc<Runner>) -> Result<Toolchain> {
        let installable = PACKAGES.iter().any(|package| package.name == name && name.starts_with("llvm-"));
        let folder = match home.find(name).filter(|_| name.starts_with("llvm-")) {
            Some(folder) => folder,
            None if installable => home.install(name)?,
            None if Path::new(name).is_dir() => std::path::absolute(name)?,
            None => bail!("`{name}` is neither a folder nor a toolchain; `nvconform toolchain list` shows the names"),
        };
        let tool =
            |name: &str| [folder.join(name), folder.join("bin").join(name)].into_iter().find(|path| path.is_file());
        let (kind, main) = match (tool("llc"), tool("iree-opt")) {
            (Some(llc), _) => {
                let mlir = tool("mlir-opt").zip(tool("mlir-translate"));
                (Kind::Folder(Folder { llc: llc.clone(), opt: tool("opt"), mlir, short_pointer_flag: None }), llc)
            }
            (None, Some(iree_opt)) => {
                let llvm_as = home.tools("llvm-21").map(|tools| tools.join("llvm-as"));
                (Kind::Wheel(Wheel { iree_opt: iree_opt.clone(), llvm_as }), iree_opt)
            }
            (None, None) => bail!(
                "{} has no tools: it, or its bin/, must hold llc, and for all routes opt, mlir-opt and mlir-translate",
                folder.display()
            ),
        };
        let folder = main.parent().unwrap_or(&folder).to_path_buf();
        let mut toolchain = Toolchain {
            name: name.into(),
            version: String::new(),
            folder,
            kind,
            runner,
            probes: RwLock::default(),
            custom_forms: RwLock::default(),
            targets: RwLock::default(),
        };
        toolchain.check()?;
        let said = toolchain.runner.run(Invocation {
            tool: &main,
            arguments: vec!["--version".into()],
            inputs: &[],
            outputs: &[],
            kernels: 1,
        })?;
        toolchain.version =
            pattern!(r"LLVM version (\S+)").captures(&said.stdout).map_or("unknown".into(), |found| found[1].into());
        let flag =
            if let Kind::Folder(folder) = &toolchain.kind { toolchain.find_short_pointer_flag(folder)? } else { None };
        if let Kind::Folder(folder) = &mut toolchain.kind {
            folder.short_pointer_flag = flag;
        }
        Ok(toolchain)
    }

    pub(crate) fn mlir_tool(&self) -> Result<&Path> {
        match &self.kind {
            Kind::Folder(folder) => {
                folder.mlir.as_ref().map(|(opt, _)| opt.as_path()).context("the toolchain has no mlir-opt")
            }
            Kind::Wheel(wheel) => Ok(&wheel.iree_opt),
        }
    }

    /// What keeps it from compiling source in this language with these options.
    pub fn lacks(&self, layer: Layer, optimise: bool, short_pointers: bool) -> Option<Missing> {
        let no_short = Missing::Unsupported("the toolchain has no short pointers");
        match &self.kind {
            Kind::Folder(folder) if layer == Layer::Mlir && folder.mlir.is_none() => {
                Some(Missing::Unsupported("the toolchain has no mlir-opt and mlir-translate"))
            }
            Kind::Folder(folder) if optimise && folder.opt.is_none() => {
                Some(Missing::Unsupported("the toolchain has no opt"))
            }
            Kind::Folder(folder) => (short_pointers && folder.short_pointer_flag.is_none()).then_some(no_short),
            Kind::Wheel(_) if short_pointers => Some(no_short),
            Kind::Wheel(wheel) => (layer == Layer::Llvm && wheel.llvm_as.is_none()).then_some(Missing::NotInstalled(
                "IR text needs llvm-21's llvm-as: run `nvconform toolchain install llvm-21`",
            )),
        }
    }

    pub fn lacks_for(&self, unit: &Unit) -> Option<Missing> {
        self.lacks(unit.source.layer, unit.optimise, unit.short_pointers)
    }
}
