//! Opening a toolchain by its name or its folder.

use crate::{
    Flag, Home, LLVM_AS, Package, Runner, Unit,
    folder::Folder,
    package::is_toolchain_name,
    pattern,
    process::Invocation,
    wheel::{Wheel, is_translated_first},
};
use anyhow::{Context, Result, bail, ensure};
use nvconform_isa::{Layer, Probe, PtxVersion, Support, Target};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, RwLock},
};

pub(crate) enum Kind {
    Folder(Folder),
    Wheel(Wheel),
}

/// For a target and the version that is named with it, if any, the pair that the back end writes.
type EmittedTargets = HashMap<(Target, Option<PtxVersion>), Option<(Target, PtxVersion)>>;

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
    pub(crate) targets: RwLock<EmittedTargets>,
    /// The chip that `llc` compiles for when it is given none.
    pub(crate) default_chip: OnceLock<Option<Target>>,
    /// For the flags of `opt` and of `llc`, why the tools do not take them.
    pub(crate) refused_flags: RwLock<HashMap<[Vec<Flag>; 2], Option<String>>>,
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
        let names = Package::pinned().into_iter().map(|package| package.name).chain(debian);
        let mut names: Vec<_> = names.filter(|name| self.find(name).is_some()).collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        names.dedup();
        names
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let debian = Path::new("/usr/lib").join(name).join("bin");
        // Debian's folder comes with clang too, without the tools that matter here.
        let complete = ["llc", "mlir-opt"].iter().all(|tool| debian.join(tool).exists());
        self.tools(name).or(complete.then_some(debian)).filter(|_| is_toolchain_name(name))
    }

    /// The folder that `--toolchain` means, after an install if that takes one.
    fn resolve(&self, name: &str) -> Result<PathBuf> {
        let (found, own) = (self.find(name), Path::new(name));
        if found.is_none() && !Package::named(name).is_some_and(|package| package.is_toolchain()) {
            ensure!(
                own.is_dir(),
                "`{name}` is neither a folder nor a toolchain; `nvconform toolchain list` shows the names"
            );
            return Ok(std::path::absolute(own)?);
        }
        let main =
            |folder: &Path| tool_in(folder, "llc").or(tool_in(folder, "iree-opt"))?.parent()?.canonicalize().ok();
        ensure!(
            main(own).is_none() || main(own) == found.as_deref().and_then(main),
            "`{name}` is both a toolchain's name and a folder of tools here; write ./{name} for the folder, or for \
             the other the path that `nvconform toolchain list` shows in another folder"
        );
        found.map_or_else(|| self.install(name), Ok)
    }
}

/// Where a toolchain's folder may have a tool.
fn places(folder: &Path, name: &str) -> [PathBuf; 2] {
    [folder.join(name), folder.join("bin").join(name)]
}

fn tool_in(folder: &Path, name: &str) -> Option<PathBuf> {
    places(folder, name).into_iter().find(|path| path.is_file())
}

impl Toolchain {
    /// `name` is a folder, an installed toolchain, or one to install now.
    pub fn open(name: &str, home: &Home, runner: Arc<Runner>) -> Result<Toolchain> {
        let folder = home.resolve(name)?;
        let tool = |name: &str| tool_in(&folder, name);
        for name in ["llc", "opt", "mlir-opt", "mlir-translate"].into_iter().filter(|name| tool(name).is_none()) {
            if let Some(link) = places(&folder, name).iter().find(|path| path.is_symlink()) {
                bail!("{} is a link that leads to no program", link.display());
            }
        }
        let (kind, main) = match (tool("llc"), tool("iree-opt")) {
            (Some(llc), _) => {
                let mlir = tool("mlir-opt").zip(tool("mlir-translate"));
                (Kind::Folder(Folder { llc: llc.clone(), opt: tool("opt"), mlir, short_pointer_flag: None }), llc)
            }
            (None, Some(iree_opt)) => {
                let llvm_as = home.tools(LLVM_AS).or(home.tools("llvm-21")).map(|tools| tools.join("llvm-as"));
                (Kind::Wheel(Wheel { iree_opt: iree_opt.clone(), llvm_as, opening_passes: OnceLock::new() }), iree_opt)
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
            default_chip: OnceLock::new(),
            refused_flags: RwLock::default(),
        };
        toolchain.check()?;
        let said = toolchain.runner.run(Invocation::version(&main))?;
        toolchain.version =
            pattern!(r"LLVM version (\S+)").captures(&said.stdout).map_or("unknown".into(), |found| found[1].into());
        let flag =
            if let Kind::Folder(folder) = &toolchain.kind { toolchain.find_short_pointer_flag(folder)? } else { None };
        if let Kind::Folder(folder) = &mut toolchain.kind {
            folder.short_pointer_flag = flag;
        }
        Ok(toolchain)
    }

    /// Installs what it needs beside its own tools: for the wheel, which reads no IR text, that is `llvm-as`.
    pub fn complete(&mut self, home: &Home) -> Result<()> {
        if let Kind::Wheel(wheel) = &mut self.kind {
            wheel.llvm_as = Some(home.install(LLVM_AS)?.join("llvm-as"));
        }
        Ok(())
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
                // A build without MLIR is a choice. A build with one of the two tools has lost the other.
                Some(match ["mlir-opt", "mlir-translate"].map(|tool| self.folder.join(tool).is_file()) {
                    [true, false] => Missing::NotInstalled("the toolchain has mlir-opt but no mlir-translate"),
                    [false, true] => Missing::NotInstalled("the toolchain has mlir-translate but no mlir-opt"),
                    _ => Missing::Unsupported("the toolchain has no mlir-opt and mlir-translate"),
                })
            }
            Kind::Folder(folder) if optimise && folder.opt.is_none() => {
                Some(Missing::Unsupported("the toolchain has no opt"))
            }
            Kind::Folder(folder) => (short_pointers && folder.short_pointer_flag.is_none()).then_some(no_short),
            Kind::Wheel(_) if short_pointers => Some(no_short),
            Kind::Wheel(wheel) => (layer == Layer::Llvm && wheel.llvm_as.is_none())
                .then_some(Missing::NotInstalled("IR text needs llvm-as: run `nvconform toolchain install llvm-as`")),
        }
    }

    pub fn has_short_pointers(&self) -> bool {
        matches!(&self.kind, Kind::Folder(folder) if folder.short_pointer_flag.is_some())
    }

    pub fn lacks_for(&self, unit: &Unit) -> Option<Missing> {
        let is_linked = matches!(self.kind, Kind::Wheel(_)) && unit.source.whole && is_translated_first(&unit.source);
        self.lacks(if is_linked { Layer::Llvm } else { unit.source.layer }, unit.optimise, unit.short_pointers)
    }
}
