//! A user's own files through every stage, function by function. Only legality is judged.

mod expected;
mod llvm;
mod mlir;
mod module;
mod ptx;
mod run_lines;

use crate::{
    Bench, Campaign, Lab, Verdict,
    campaign::Entry,
    files,
    ledger::{CaseId, Fate, Witness},
    results::Finding,
    tally::Place,
    text::{TextCase, TextJudged},
};
use anyhow::{Context, Result, ensure};
use module::Module;
use nvconform_isa::{Layer, Named, Target};
use nvconform_ptx::Module as PtxModule;
use nvconform_toolchain::pattern;
use rayon::prelude::*;
use run_lines::{Configuration, Request};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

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
    /// `None` for a failure.
    pub fate: Option<Fate>,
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
            "{} has no .version and .target, or has one that is malformed",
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
    requests: &'a [Request],
    /// The hash of the file's text and of the module's place in it.
    source: CaseId,
}

/// What became of one function in one configuration.
struct Outcome {
    function: usize,
    request: Request,
    verdict: Verdict,
    fresh: bool,
    finding: Option<Finding>,
}

/// The functions of LLVM IR or generic MLIR, with a linkage that obliges a compiler to emit them.
fn exported(functions: &str) -> String {
    let in_ir = pattern!(r"(?m)^(\s*define) (?:internal|private|linkonce|linkonce_odr|available_externally) ");
    let in_mlir = pattern!(r"#llvm\.linkage<(?:internal|private|linkonce|linkonce_odr|available_externally)>");
    in_mlir.replace_all(&in_ir.replace_all(functions, "$1 "), "#llvm.linkage<external>").into_owned()
}

impl Portion<'_> {
    /// By function, and then by configuration.
    fn judge(&self, bench: Bench) -> Result<Vec<Outcome>> {
        let each = |&request: &Request| self.judge_some(bench, &self.functions, request);
        let outcomes: Vec<_> = self.requests.par_iter().map(each).collect::<Result<_>>()?;
        let mut outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        outcomes.sort_by_key(|outcome| outcome.function);
        Ok(outcomes)
    }

    fn judge_some(&self, bench: Bench, functions: &[usize], request: Request) -> Result<Vec<Outcome>> {
        let judge = |case: &TextCase| match self.module.settled.clone() {
            Some(verdict) => Ok(TextJudged::new(case.unit(), verdict)),
            None => bench.judge_texts(std::slice::from_ref(case)).map(|mut judged| judged.remove(0)),
        };
        let mut case = request.configuration.case(self.module, functions);
        let mut judged = judge(&case)?;
        // A compiler may drop a function that nothing else can call, and has then not been tested on it.
        let drops_one = |ptx: Option<&str>| {
            let emitted = PtxModule::parse(ptx.unwrap_or_default());
            functions.iter().any(|&own| emitted.functions().all(|function| function.name() != self.module.name(own)))
        };
        let passes = |verdict: &Verdict| matches!(verdict, Verdict::Pass(_));
        let exported = exported(&case.body);
        if passes(&judged.verdict) && exported != case.body && drops_one(judged.ptx.as_deref()) {
            case.body = exported;
            judged = judge(&case)?;
        }
        // Where one function needed lowering, the direct translation of the others is still untested.
        if functions.len() > 1 && (judged.unit.lower || !passes(&judged.verdict)) {
            let alone = functions.par_chunks(1).map(|one| self.judge_some(bench, one, request));
            let mut alone: Vec<_> = alone.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
            if !passes(&judged.verdict) && alone.iter().all(|outcome| passes(&outcome.verdict)) {
                let reason =
                    format!("it passes alone, but with the functions after it the verdict is: {}", judged.verdict);
                alone[0].verdict = Verdict::Inconclusive(reason);
            }
            return Ok(alone);
        }
        let (verdict, fresh) = (judged.verdict.clone(), judged.fresh);
        let mut finding = verdict.failure().map(|_| bench.minimise_text(case, judged)).transpose()?;
        let outcome =
            |&function| Outcome { function, request, verdict: verdict.clone(), fresh, finding: finding.take() };
        Ok(functions.iter().map(outcome).collect())
    }
}

impl Campaign {
    /// `targets` replace those of the files.
    pub fn check(&self, lab: &Lab, files: &[UserFile], targets: &[Target]) -> Result<Vec<Checked>> {
        self.use_lab(lab);
        self.tally().scope.queries = files.iter().map(|file| file.path.display().to_string()).collect();
        let mut all = Vec::new();
        for bench in lab.benches() {
            self.progress.phase(&bench.toolchain.name);
            let modules: Vec<_> = files.par_iter().map(|file| file.modules(bench)).collect::<Result<_>>()?;
            let mut configured = Vec::new();
            for (file, modules) in files.iter().zip(&modules) {
                for chip in run_lines::unknown_chips(&file.text).filter(|_| targets.is_empty()) {
                    self.leave_unjudged(format!(
                        "A RUN line of {} names `{chip}`, which is no target.",
                        file.path.display()
                    ));
                }
                let (run_lines, text) = (run_lines::configurations(&file.text), CaseId::of_parts(&[&file.text]));
                for (index, module) in modules.iter().enumerate().filter(|(_, own)| !own.functions().is_empty()) {
                    let requests = Configuration::choose(bench, &run_lines, module, targets)?;
                    self.progress.expect(module.functions().len() * requests.len());
                    configured.push((file, module, requests, CaseId::of_parts(&[&text, &index])));
                }
            }
            let mut portions = Vec::new();
            for &(file, module, ref requests, source) in &configured {
                let portion =
                    |functions: &[usize]| Portion { file, module, functions: functions.into(), requests, source };
                // PTX goes to ptxas as it is, so there the whole file must pass too.
                let together = if module.layer == Layer::Ptx { usize::MAX } else { TOGETHER };
                portions.extend(module.functions().chunks(together).map(portion));
            }
            let judge = |portion: &Portion| {
                let outcomes = portion.judge(bench)?.into_iter();
                Ok(outcomes.map(|outcome| self.record_checked(bench, portion, outcome)).collect::<Vec<_>>())
            };
            all.extend(
                portions.par_iter().with_max_len(1).map(judge).collect::<Result<Vec<_>>>()?.into_iter().flatten(),
            );
        }
        all.chunk_by(|a, b| (&a.file, &a.toolchain) == (&b.file, &b.toolchain))
            .for_each(|own| self.require_checked(own));
        Ok(all)
    }

    fn record_checked(&self, bench: Bench, portion: &Portion, outcome: Outcome) -> Checked {
        let Outcome { function, request: Request { configuration, asked, must_fail }, verdict, fresh, finding } =
            outcome;
        let (file, toolchain) = (portion.file.path.clone(), bench.toolchain.name.clone());
        let (family, function, target) =
            (file.display().to_string(), portion.module.name(function).to_string(), configuration.target);
        self.record_text(Place { toolchain: &toolchain, family: &family, form: &function, target }, &verdict, fresh);

        // A regression is a matter of names, which outlast an edit of the file and a change of toolchain. A fix is a
        // matter of contents, so it has an id of its own, under which only an ending that could be a fix is entered.
        let by_name = CaseId::of_parts(&[&file.file_name().unwrap_or_default().display(), &function, &asked]);
        let by_contents = CaseId::of_parts(&[&portion.source, &function, &configuration]);
        let refusable = must_fail || portion.module.expected_errors.account_for(&verdict);
        let label = format!("{family}: {function} ({configuration})");
        let entry = Entry { case: by_name, sampling: 0, label: &label, refusable };
        self.enter(&toolchain, entry, &verdict);
        if verdict.standing().is_judged() {
            self.enter(&toolchain, Entry { case: by_contents, label: "", ..entry }, &verdict);
        }
        if let Some(mut finding) = finding {
            finding.evidence.form = Some((family, function.clone(), target.to_string()));
            finding.evidence.witness = Some(Witness { case: by_contents, sampling: None });
            self.add(finding);
        }
        self.progress.advance(1);
        // A translator that declines an op refuses it too, as far as a `not` is concerned.
        let declined = must_fail && matches!(verdict, Verdict::Declined(..));
        let fate = if declined { Some(Fate::Refused) } else { verdict.fate(refusable) };
        Checked { file, function, toolchain, configuration: configuration.to_string(), verdict, fate }
    }

    /// Reports the functions of one file, on one toolchain, that did not get through for a reason that is no finding.
    fn require_checked(&self, checked: &[Checked]) {
        let (file, toolchain) = (checked[0].file.display(), &checked[0].toolchain);
        let reasons = [
            (Fate::Rejected, "refused, and no `expected-error` or `not` says that it should be"),
            (Fate::Unjudged, "not judged"),
        ];
        for (fate, reason) in reasons {
            let mut functions = checked.iter().filter(|own| own.fate == Some(fate)).map(|own| &own.function);
            if let Some(first) = functions.next() {
                let others = functions.filter(|&name| name != first).collect::<BTreeSet<_>>().len();
                let others = if others == 0 { String::new() } else { format!(", like {others} more,") };
                self.leave_unjudged(format!("In {file} on {toolchain}, {first}{others} is {reason}."));
            }
        }
    }
}
