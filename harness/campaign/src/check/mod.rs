//! A user's own files through every stage, function by function. Only legality is judged.

mod llvm;
mod mlir;
mod run_lines;

use crate::{
    Bench, Campaign, Lab, Verdict, files,
    tally::Place,
    text::{Expectation, TextCase},
};
use anyhow::{Context, Result};
use nvconform_isa::{Layer, Named, PtxVersion, Target};
use nvconform_toolchain::PtxModule;
use rayon::prelude::*;
use run_lines::Configuration;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 4 << 20;

/// One function's verdict.
pub struct Checked {
    pub file: PathBuf,
    pub function: String,
    pub toolchain: String,
    /// The target, the PTX version and any options.
    pub configuration: String,
    pub verdict: Verdict,
}

/// A function with all that it needs to stand alone.
struct Function {
    name: String,
    declarations: Vec<String>,
    body: String,
    expect: Expectation,
    /// The target of its `gpu.module`.
    target: Option<(Target, Option<PtxVersion>)>,
    /// Its verdict, if that is clear without compiling it.
    settled: Option<Verdict>,
}

impl Function {
    fn new(name: &str, declarations: Vec<String>, body: String) -> Function {
        Function { name: name.into(), declarations, body, expect: Expectation::Nothing, target: None, settled: None }
    }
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
        anyhow::ensure!(
            layer != Layer::Ptx || PtxModule::target(&text).is_some(),
            "{} has no .version and .target",
            path.display()
        );
        Ok(UserFile { path: path.into(), layer, text })
    }

    fn functions(&self, bench: Bench, targets: &[Target]) -> Result<Vec<Function>> {
        Ok(match self.layer {
            Layer::Mlir => mlir::functions(bench, &self.text)?,
            Layer::Llvm => llvm::functions(&self.text),
            Layer::Ptx => ptx_functions(&self.text, targets),
        })
    }
}

/// Each kernel with the module's head and its device functions, which it may call.
fn ptx_functions(text: &str, targets: &[Target]) -> Vec<Function> {
    let module = PtxModule::parse(text);
    let is_kernel = |body: &str| body.lines().next().is_some_and(|line| line.contains(".entry"));
    let own = PtxModule::target(text);
    let alone = |name: &str| {
        module
            .functions
            .iter()
            .filter(|(other, body)| *other == name || !is_kernel(body))
            .map(|(_, body)| *body)
            .collect::<String>()
    };
    let names = module.functions.iter().map(|&(name, _)| name).chain(module.functions.is_empty().then_some("(module)"));
    let function = |name| Function {
        target: own.filter(|_| targets.is_empty()).map(|(target, version)| (target, Some(version))),
        ..Function::new(name, vec![], [module.head, &alone(name)].concat())
    };
    names.map(function).collect()
}

impl Campaign {
    /// `targets` replace those of the files.
    pub fn check(&mut self, lab: &Lab, files: &[UserFile], targets: &[Target]) -> Result<Vec<Checked>> {
        self.use_lab(lab);
        self.tally.scope.queries = files.iter().map(|file| file.path.display().to_string()).collect();
        let mut all = Vec::new();
        for (bench, file) in lab.benches().flat_map(|bench| files.iter().map(move |file| (bench, file))) {
            let family = file.path.display().to_string();
            self.progress.phase(&family);
            let from_file = run_lines::configurations(&file.text);
            let mut cases = Vec::new();
            let functions = file.functions(bench, targets)?;
            anyhow::ensure!(!functions.is_empty(), "{family} has no function with a body");
            for function in functions {
                for configuration in
                    Configuration::choose(bench, &from_file, function.target, targets, file.layer, &file.text)?
                {
                    cases.push((configuration.case(&function, file.layer), configuration, function.settled.clone()));
                }
            }
            self.progress.expect(cases.len());
            let open: Vec<_> =
                cases.iter().filter(|(_, _, settled)| settled.is_none()).map(|(case, _, _)| case.clone()).collect();
            let (mut answers, mut failing) = (bench.judge_texts(&open)?.into_iter(), Vec::new());
            for (case, configuration, settled) in cases {
                let (function, toolchain) = (case.op.clone(), bench.toolchain.name.clone());
                let verdict = match settled {
                    Some(verdict) if verdict.failure().is_none() => {
                        self.tally.record(
                            Place { toolchain: &toolchain, family: &family, form: &function, target: case.target },
                            &verdict,
                            || function.clone(),
                        );
                        verdict
                    }
                    settled => {
                        let judged = match settled {
                            Some(verdict) => crate::text::TextJudged {
                                verdict,
                                unit: case.unit(),
                                ir: None,
                                ptx: None,
                                fresh: false,
                            },
                            None => answers.next().expect("each case has an answer"),
                        };
                        self.record_text(bench, &family, &function, &case, &judged);
                        let verdict = judged.verdict.clone();
                        failing.extend(verdict.failure().map(|_| (case, judged)));
                        verdict
                    }
                };
                all.push(Checked {
                    file: file.path.clone(),
                    function,
                    toolchain,
                    configuration: configuration.to_string(),
                    verdict,
                });
                self.progress.advance(1);
            }
            let describe = |(case, judged): (TextCase, _)| {
                let form = (family.clone(), case.op.clone(), case.target.to_string());
                let mut finding = bench.minimise_text(case, judged)?;
                finding.evidence.form = Some(form);
                Ok(finding)
            };
            failing
                .into_par_iter()
                .map(describe)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .for_each(|finding| self.add(finding));
        }
        Ok(all)
    }
}
