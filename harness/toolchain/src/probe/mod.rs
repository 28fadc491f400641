//! What a toolchain can do, found by trying. No version number decides anything.

mod intrinsics;
mod options;

use crate::{
    Toolchain, Unit,
    folder::{Folder, SHORT_POINTER_FLAGS},
    ir,
    locate::Kind,
    mlir::{GENERIC, UNVERIFIED},
    ptx::Module,
    wheel::for_batch,
};
use anyhow::{Result, bail};
use nvconform_isa::{KERNEL, Layer, Probe, PtxVersion, Source, Stage, Support, Target};
use rayon::prelude::*;
use std::collections::BTreeSet;

fn source(layer: Layer, declarations: Vec<String>, body: String) -> Source {
    Source { layer, declarations, body, whole: false }
}

fn function(parameters: &str, line: &str) -> String {
    format!("define ptx_kernel void @{KERNEL}({parameters}) {{\n  {line}\n  ret void\n}}\n")
}

fn present_if(present: bool) -> Support {
    if present { Support::Present } else { Support::Absent }
}

impl Toolchain {
    /// An empty kernel in a language that the back end takes.
    pub(crate) fn empty(&self, layer: Layer, target: Target, version: PtxVersion) -> Unit {
        let body = if layer == Layer::Mlir {
            format!("llvm.func ptx_kernelcc @{KERNEL}() {{\n  llvm.return\n}}\n")
        } else {
            function("", "")
        };
        Unit::new(source(layer, Vec::new(), body), target, version)
    }

    /// Fails with the reason if a tool cannot compile an empty kernel. No kernel's verdict could be trusted then.
    pub(crate) fn check(&self) -> Result<()> {
        let layer = if self.mlir_tool().is_ok() { Layer::Mlir } else { Layer::Llvm };
        let folder = matches!(&self.kind, Kind::Folder(folder) if folder.opt.is_some());
        let unit = Unit {
            optimise: folder,
            lower: folder && layer == Layer::Mlir,
            ..self.empty(layer, Target::plain(80), PtxVersion(70))
        };
        match self.compile_from(&[unit], false)?.remove(0).ptx {
            Ok(_) => Ok(()),
            Err(failure) => bail!(
                "toolchain {} is broken: on an empty kernel, at stage {}, {}",
                self.name,
                failure.stage,
                failure.message
            ),
        }
    }

    pub(crate) fn find_short_pointer_flag(&self, folder: &Folder) -> Result<Option<&'static str>> {
        let text = function("ptr addrspace(3) %p", "store i32 0, ptr addrspace(3) %p");
        for flag in SHORT_POINTER_FLAGS {
            let output = Folder::on_ir(self, &folder.llc, &text, [format!("-mtriple={}", ir::TRIPLE), flag.into()], 1)?;
            if output.failure(Stage::Llc).is_none() && output.stdout.contains(".param .u32") {
                return Ok(Some(flag));
            }
        }
        Ok(None)
    }

    /// The target and version that the back end writes for an empty kernel. It only warns about an unknown chip or
    /// version, and goes on, which gives `None`.
    fn emitted_target(&self, target: Target, version: Option<PtxVersion>) -> Result<Option<(Target, PtxVersion)>> {
        let unit = |layer| Unit {
            default_version: version.is_none(),
            ..self.empty(layer, target, version.unwrap_or(target.first_version()))
        };
        let (output, ptx) = match &self.kind {
            Kind::Folder(folder) => {
                let unit = unit(Layer::Llvm);
                let output = Folder::on_ir(self, &folder.llc, &unit.source.body, folder.target_arguments(&unit), 1)?;
                let ptx = output.stdout.clone();
                (output, ptx)
            }
            Kind::Wheel(wheel) => {
                let unit = unit(Layer::Mlir);
                let (_, mut output) = wheel.serialize(self, &unit, &[&unit.source], &for_batch(false))?;
                let ptx = String::from_utf8_lossy(&output.files.pop().flatten().unwrap_or_default()).into_owned();
                (output, ptx)
            }
        };
        Ok(Module::target(&ptx).filter(|_| !output.stderr.contains("not a recognized")))
    }

    /// Finds out what the back end makes of each target, at a version or, for `None`, when it is given none.
    pub fn learn_targets<V: Into<Option<PtxVersion>>>(
        &self,
        targets: impl IntoIterator<Item = (Target, V)>,
    ) -> Result<()> {
        let unknown: BTreeSet<_> = targets
            .into_iter()
            .map(|(target, version)| (target, version.into()))
            .filter(|key| !self.targets.read().expect("no holder panics").contains_key(key))
            .collect();
        unknown.into_par_iter().try_for_each(|(target, version)| {
            let emitted = self.emitted_target(target, version)?;
            self.targets.write().expect("no holder panics").insert((target, version), emitted);
            Ok(())
        })
    }

    /// What the back end writes when it is given no version. That must have been learnt.
    pub fn default_for(&self, target: Target) -> Option<(Target, PtxVersion)> {
        self.targets.read().expect("no holder panics")[&(target, None)]
    }

    /// What the back end compiles for when it is told only this much, if it has such a default.
    pub fn defaults(
        &self,
        target: Option<Target>,
        version: Option<PtxVersion>,
    ) -> Result<Option<(Target, PtxVersion)>> {
        if let (None, None, Kind::Folder(folder)) = (target, self.default_chip.get(), &self.kind) {
            let output = Folder::on_ir(self, &folder.llc, &function("", ""), [format!("-mtriple={}", ir::TRIPLE)], 1)?;
            _ = self.default_chip.set(Module::target(&output.stdout).map(|(chip, _)| chip));
        }
        let Some(target) = target.or(self.default_chip.get().copied().flatten()) else { return Ok(None) };
        self.learn_targets([(target, version)])?;
        Ok(self.targets.read().expect("no holder panics")[&(target, version)].filter(|&(chip, _)| chip == target))
    }

    /// The pair must have been learnt.
    pub fn has_target(&self, target: Target, version: PtxVersion) -> bool {
        self.targets.read().expect("no holder panics")[&(target, Some(version))] == Some((target, version))
    }

    /// Answers these probes, all of one sort in one batch.
    pub fn learn(&self, probes: impl IntoIterator<Item = Probe>) -> Result<()> {
        let unknown: BTreeSet<_> = probes
            .into_iter()
            .filter(|probe| !self.probes.read().expect("no holder panics").contains_key(probe))
            .collect();
        let (mut ops, mut intrinsics, mut functions) = (Vec::new(), Vec::new(), Vec::new());
        for probe in &unknown {
            match probe {
                Probe::Op { name, properties } => ops.push((name.as_str(), &properties[..])),
                Probe::Intrinsic { name, result, parameters } => {
                    intrinsics.push(intrinsics::call(name, result, parameters))
                }
                Probe::Translates { function } => functions.push(source(Layer::Mlir, Vec::new(), function.clone())),
            }
        }
        // The set's order is the order of the three sorts.
        let answers =
            [self.probe_ops(&ops)?, self.probe_intrinsics(&intrinsics)?, self.probe_translations(functions)?].concat();
        self.probes.write().expect("no holder panics").extend(unknown.into_iter().zip(answers));
        Ok(())
    }

    /// The probe must have been learnt.
    pub fn support(&self, probe: &Probe) -> Support {
        self.probes.read().expect("no holder panics")[probe]
    }

    /// MLIR accepts an unknown op in generic form and ignores an unknown property, so neither shows as an error.
    fn probe_ops(&self, ops: &[(&str, &[String])]) -> Result<Vec<Support>> {
        if ops.is_empty() {
            return Ok(Vec::new());
        }
        // A known op drops or refuses a property that it lacks; an unknown one keeps it.
        let chunk = |name: &str, properties: &str| {
            format!(
                "\"{name}\"() {} : () -> ()\n",
                if properties.is_empty() { String::new() } else { format!("<{{{properties}}}>") }
            )
        };
        let chunks =
            ops.iter().flat_map(|(name, properties)| [chunk(name, "unheard_of"), chunk(name, &properties.join(", "))]);
        let chunks: Vec<_> = chunks.chain([chunk("nvvm.read.ptx.sreg.tid.x", "")]).collect();
        let printed: Vec<_> =
            self.chunk_by_chunk(&chunks, &[GENERIC, UNVERIFIED])?.into_iter().map(Result::ok).collect();
        if printed[2 * ops.len()].is_none() {
            bail!(
                "toolchain {} is broken: {} cannot parse an op of the NVVM dialect",
                self.name,
                self.mlir_tool()?.display()
            );
        }
        let answer = |(i, (_, properties)): (usize, &(&str, &[String]))| {
            let known = printed[2 * i].as_ref().is_none_or(|text| !text.contains("unheard_of"));
            let words = |text: &'_ str| {
                text.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect::<Vec<_>>()
            };
            let kept = |text: &String| {
                let kept = words(text.split_once("<{").map_or("", |(_, properties)| properties));
                properties.iter().all(|property| kept.contains(&words(property)[0]))
            };
            present_if(known && printed[2 * i + 1].as_ref().is_some_and(kept))
        };
        Ok(ops.iter().enumerate().map(answer).collect())
    }

    fn probe_translations(&self, functions: Vec<Source>) -> Result<Vec<Support>> {
        // The back end need not take it, but where it does the batch stays whole.
        let units: Vec<_> =
            functions.into_iter().map(|source| Unit::new(source, Target::specific(100), PtxVersion(86))).collect();
        let translated = |compiled: crate::Compiled| {
            present_if(compiled.ptx.err().is_none_or(|failure| failure.stage > Stage::LlvmVerify))
        };
        Ok(self.compile_from(&units, false)?.into_iter().map(translated).collect())
    }
}
