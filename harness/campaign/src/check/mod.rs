//! A user's own files through every stage, function by function. Only legality is judged.

mod llvm;
mod mlir;
mod module;
mod ptx;
mod run_lines;

use crate::{Bench, Campaign, Lab, Verdict, files, results::Finding, tally::Place, text::TextJudged};
use anyhow::{Context, Result, ensure};
use module::Module;
use nvconform_isa::{Layer, Named, Target};
use nvconform_toolchain::PtxModule;
use rayon::prelude::*;
use run_lines::Configuration;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 4 << 20;

/// Most functions pass, so this many are tried together before any is tried alone.
const TOGETHER: usize = 32;

/// One function's verdict.
pub struct Checked {
    pub file: PathBuf,
    pub function: String,
    pub toolchain: String,
    /// The target, the PTX version and any options.
    pub configuration: String,
    pub verdict: Verdict,
}

pub struct UserFile {
    pub(crate) path: PathBuf,
    pub(crate) layer: Layer,
    pub(crate) text: String,
}

impl UserFile {
    pub fn read(path: &Path) -> Result<UserFile> {
        let text = files::read_text(path, MOST_BYTES)?;
        let layer = path.extension().and_then(|extension| Layer::from_name(&extension.to_str()?.to_lowercase()));
        let layer = layer.with_context(|| format!("{} is not a .mlir, .ll or .ptx file", path.display()))?;
        ensure!(
            layer != Layer::Ptx || PtxModule::target(&text).is_some(),
            "{} has no .version and .target",
            path.display()
        );
        Ok(UserFile { path: path.into(), layer, text })
    }

    fn modules(&self, bench: Bench) -> Result<Vec<Module>> {
        let modules = match self.layer {
            Layer::Mlir => mlir::modules(bench, &self.text)?,
            Layer::Llvm => vec![llvm::module(&self.text)],
            Layer::Ptx => vec![ptx::module(&self.text)],
        };
        let has_function = modules.iter().any(|module| !module.functions().is_empty());
        ensure!(has_function, "{} has no function with a body", self.path.display());
        Ok(modules)
    }
}

/// Some neighbouring functions of a file.
struct Portion<'a> {
    file: &'a UserFile,
    module: &'a Module,
    functions: Vec<usize>,
    configurations: Vec<Configuration>,
}

/// What became of one function in one configuration.
struct Outcome {
    function: usize,
    configuration: Configuration,
    verdict: Verdict,
    fresh: bool,
    finding: Option<Finding>,
}

impl Portion<'_> {
    /// By function, and then by configuration.
    fn judge(&self, bench: Bench) -> Result<Vec<Outcome>> {
        let each = |&configuration: &Configuration| self.judge_some(bench, &self.functions, configuration);
        let outcomes: Vec<_> = self.configurations.par_iter().map(each).collect::<Result<_>>()?;
        let mut outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        outcomes.sort_by_key(|outcome| outcome.function);
        Ok(outcomes)
    }

    fn judge_some(&self, bench: Bench, functions: &[usize], configuration: Configuration) -> Result<Vec<Outcome>> {
        let case = configuration.case(self.module, functions);
        let judged = match self.module.settled.clone() {
            Some(verdict) => TextJudged::new(case.unit(), verdict),
            None => bench.judge_texts(std::slice::from_ref(&case))?.remove(0),
        };
        // Where one function needed lowering, the direct translation of the others is still untested.
        if functions.len() > 1 && (judged.unit.lower || !matches!(judged.verdict, Verdict::Pass(_))) {
            let alone = functions.par_chunks(1).map(|one| self.judge_some(bench, one, configuration));
            return Ok(alone.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
        }
        let (verdict, fresh) = (judged.verdict.clone(), judged.fresh);
        let mut finding = verdict.failure().map(|_| bench.minimise_text(case, judged)).transpose()?;
        let outcome =
            |&function| Outcome { function, configuration, verdict: verdict.clone(), fresh, finding: finding.take() };
        Ok(functions.iter().map(outcome).collect())
    }
}

impl Campaign {
    /// `targets` replace those of the files.
    pub fn check(&mut self, lab: &Lab, files: &[UserFile], targets: &[Target]) -> Result<Vec<Checked>> {
        self.use_lab(lab);
        self.tally.scope.queries = files.iter().map(|file| file.path.display().to_string()).collect();
        let mut all = Vec::new();
        for bench in lab.benches() {
            self.progress.phase(&bench.toolchain.name);
            let modules: Vec<_> = files.par_iter().map(|file| file.modules(bench)).collect::<Result<_>>()?;
            let mut portions = Vec::new();
            for (file, modules) in files.iter().zip(&modules) {
                let from_file = run_lines::configurations(&file.text);
                for module in modules {
                    for functions in module.functions().chunks(TOGETHER) {
                        let configurations = Vec::from_iter(Configuration::choose(bench, &from_file, module, targets)?);
                        self.progress.expect(functions.len() * configurations.len());
                        portions.push(Portion { file, module, functions: functions.into(), configurations });
                    }
                }
            }
            let judge =
                |portion: &Portion| portion.judge(bench).inspect(|outcomes| self.progress.advance(outcomes.len()));
            let judged: Vec<_> = portions.par_iter().with_max_len(1).map(judge).collect();
            // What was judged before an interruption is kept.
            let mut stopped = Ok(());
            for (portion, outcomes) in portions.iter().zip(judged) {
                match outcomes {
                    Ok(outcomes) => {
                        all.extend(outcomes.into_iter().map(|own| self.record_checked(bench, portion, own)))
                    }
                    Err(error) => stopped = Err(error),
                }
            }
            stopped?;
        }
        Ok(all)
    }

    fn record_checked(&mut self, bench: Bench, portion: &Portion, outcome: Outcome) -> Checked {
        let Outcome { function, configuration, verdict, fresh, finding } = outcome;
        let (file, toolchain) = (portion.file.path.clone(), bench.toolchain.name.clone());
        let (family, function, target) =
            (file.display().to_string(), portion.module.name(function).to_string(), configuration.target);
        self.record_text(Place { toolchain: &toolchain, family: &family, form: &function, target }, &verdict, fresh);
        if let Some(mut finding) = finding {
            finding.evidence.form = Some((family, function.clone(), target.to_string()));
            self.add(finding);
        }
        Checked { file, function, toolchain, configuration: configuration.to_string(), verdict }
    }
}
