//! The tools that a command works with.

use anyhow::Result;
use nvconform_toolchain::{Home, Ptxas, Runner, Toolchain, check_stop};
use std::{path::Path, sync::Arc};

pub struct Lab {
    pub toolchains: Vec<Toolchain>,
    pub ptxas: Ptxas,
    pub runner: Arc<Runner>,
}

/// One toolchain with the assembler behind it.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub toolchain: &'a Toolchain,
    pub ptxas: &'a Ptxas,
}

impl Lab {
    pub const DEFAULT_TOOLCHAIN: &str = "llvm-24";

    /// Opens the named toolchains, or the default one, and installs what is pinned and missing.
    pub fn open(names: &[String], ptxas: Option<&Path>, home: &Home, runner: Runner) -> Result<Lab> {
        let runner = Arc::new(runner);
        let mut wanted: Vec<&str> = Vec::new();
        names.iter().for_each(|name| wanted.extend((!wanted.contains(&name.as_str())).then_some(name.as_str())));
        wanted.extend(names.is_empty().then_some(Lab::DEFAULT_TOOLCHAIN));
        let open = |name: &str| {
            let mut toolchain = Toolchain::open(name, home, runner.clone())?;
            // Without the network the rest still works, and what does not is counted as not run.
            if let Err(error) = toolchain.complete(home) {
                check_stop(None)?;
                eprintln!("nvconform: {error:#}");
            }
            Ok(toolchain)
        };
        let toolchains = wanted.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Lab { toolchains, ptxas: Ptxas::open(&home.ptxas(ptxas)?, runner.clone())?, runner })
    }

    pub fn benches(&self) -> impl Iterator<Item = Bench<'_>> {
        self.toolchains.iter().map(|toolchain| Bench { toolchain, ptxas: &self.ptxas })
    }
}
