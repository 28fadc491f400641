//! `results.json`: all that a command found out. Reports read nothing else.

pub use crate::verdict::Lines;
use crate::{
    Shard, Signature, Standing, files,
    ledger::{CaseGroup, CaseId, Witness},
};
use anyhow::{Context, Result, ensure};
use nvconform_device::Gpu;
use nvconform_isa::{Assumption, Layer, Stage, named};
pub use nvconform_ptx::Repertoire;
pub use nvconform_toolchain::{Recipe, Step};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};

pub const FORMAT: u32 = 1;
pub const FILE: &str = "results.json";
pub(crate) const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub totals: Totals,
    pub findings: Vec<Finding>,
    /// From a heuristic. They never change the exit status.
    pub suspects: Vec<Finding>,
    /// Known findings whose cases were judged and no longer fail.
    #[serde(default)]
    pub fixed: Vec<Fixed>,
    #[serde(default)]
    pub scope: Scope,
    #[serde(default)]
    pub notes: Vec<Note>,
    #[serde(default)]
    pub assumptions: Vec<AssumptionUse>,
    #[serde(default)]
    pub coverage: Vec<Coverage>,
    /// By toolchain, the PTX instruction forms that a sweep got from it.
    #[serde(default)]
    pub instructions: BTreeMap<String, Instructions>,
    #[serde(default)]
    pub forms: Vec<Form>,
    /// What was asked for by name and not judged, in sentences.
    #[serde(default)]
    pub unjudged: Vec<String>,
    /// The same for one shard. A sentence holds for the run if all of its shards have it.
    #[serde(default)]
    pub unjudged_in_shard: Vec<String>,
    #[serde(default)]
    pub ledger: Vec<CaseGroup>,
}

/// Instruction forms, by whether the emulator has them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions(pub BTreeMap<String, Repertoire>);

impl Instructions {
    pub(crate) fn add(&mut self, forms: BTreeMap<String, Repertoire>) {
        for (form, own) in forms {
            self.0.entry(form).and_modify(|worst| *worst = own.max(*worst)).or_insert(own);
        }
    }

    pub fn with(&self, wanted: Repertoire) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |&(_, &own)| own == wanted).map(|(form, _)| form.as_str())
    }

    /// The share that is emulated, in a sentence.
    pub fn headline(&self) -> String {
        let [emulated, unknown] = [Repertoire::Emulated, Repertoire::Unknown].map(|own| self.with(own).count());
        let (meant, share) = (emulated + unknown, 100.0 * emulated as f64 / (emulated + unknown).max(1) as f64);
        format!(
            "the emulator has {emulated} of {meant} PTX instruction forms ({share:.1}%); {} more are in groups that it leaves out",
            self.0.len() - meant
        )
    }
}

/// How far the sweep got with one toolchain's ops, or with its intrinsics.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub toolchain: String,
    /// `ops` or `intrinsics`.
    pub what: String,
    pub entries: Vec<Reach>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reach {
    pub name: String,
    /// Whether a family runs it on data too.
    pub executed: bool,
    /// Why no valid form reached ptxas.
    pub unreached: Option<String>,
}

/// What was asked for, and with what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    pub command: String,
    pub queries: Vec<String>,
    pub targets: Vec<String>,
    pub seed: u64,
    pub shard: Option<Shard>,
    /// False while the command runs, and if it was stopped.
    pub complete: bool,
    /// In seconds since 1970.
    pub started: u64,
    pub seconds: f64,
    pub toolchains: Vec<Tool>,
    pub ptxas: String,
    /// Those that ran cases.
    pub gpus: Vec<Gpu>,
    pub gpu_speed: Option<GpuSpeed>,
    /// The commands that are counted in these results, each by a random id, with its number of cases.
    pub runs: BTreeMap<String, u64>,
}

/// Checked executions a second on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuSpeed {
    pub batched: f64,
    /// With one launch for each case.
    pub single: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub version: String,
}

macro_rules! totals {
    ($($(#[$doc:meta])* $field:ident),+ $(,)?) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Totals { $($(#[$doc])* pub $field: u64),+ }

        impl Totals {
            pub(crate) fn add(&mut self, other: &Totals) {
                $(self.$field = self.$field.saturating_add(other.$field);)+
            }
        }
    };
}

totals! {
    /// Kernels that a compiler was given; cache hits and references do not count.
    kernels,
    /// Data sets run on a compiled kernel and compared.
    executions,
    hardware_executions,
    refused,
    unsupported,
    inconclusive,
    not_run,
    /// Among `not_run`, those that lack only their run on a GPU.
    not_on_gpu,
    passed,
    failed,
    /// Among `kernels`, those whose PTX no other kernel of their wave had.
    distinct_ptx,
    /// Among `executions`, those in which the reference changes result memory.
    changing_executions,
    /// Data sets on which an op's reference and its twin's were compared.
    twin_executions,
}

impl Totals {
    pub(crate) fn cases(&self) -> u64 {
        let counts = [self.passed, self.failed, self.refused, self.unsupported, self.inconclusive, self.not_run];
        counts.into_iter().fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    #[serde(flatten)]
    pub signature: Signature,
    pub toolchain: String,
    pub title: String,
    /// The minimised case's file, relative to the results.
    pub case: String,
    pub known: bool,
    /// From the list of known findings.
    #[serde(default)]
    pub reason: Option<String>,
    /// How many cases fail for this cause.
    #[serde(default)]
    pub count: u64,
    /// The text of `case`.
    #[serde(default)]
    pub stored: String,
    #[serde(default)]
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The id of the minimal kernel.
    pub kernel: Option<String>,
    /// Its place in [`Results::forms`]: family, form and target.
    pub form: Option<(String, String, String)>,
    /// The stage at which the failure shows.
    pub seen: Option<Stage>,
    pub message: String,
    pub layer: Option<Layer>,
    pub recipe: Option<Recipe>,
    pub ir: Option<String>,
    pub ptx: Option<String>,
    pub reference: Option<String>,
    pub lines: Lines,
    /// The nearest kernel that passes.
    pub neighbour: Option<String>,
    pub assumptions: Vec<Assumption>,
    pub picture: Option<Picture>,
    pub hardware: Option<HardwareEvidence>,
    pub witness: Option<Witness>,
    /// For a miscompile that was bisected, the optional pass that brings it about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<String>,
}

/// A case as the GPU ran it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HardwareEvidence {
    pub gpu: Gpu,
    /// Of how many runs, how many gave the wrong answer.
    pub runs: u32,
    pub recurrences: u32,
    pub launch: nvconform_isa::Launch,
    pub expected: nvconform_isa::Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub caption: String,
    /// One character for each element.
    pub rows: Vec<String>,
}

impl Picture {
    pub const UNTOUCHED: char = '.';
    pub const WRITTEN: char = 'o';
    pub const WRONG: char = 'X';
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fixed {
    pub id: String,
    pub toolchain: String,
    pub title: String,
}

/// One reason why cases were not judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub toolchain: String,
    pub family: String,
    pub standing: Standing,
    pub reason: String,
    pub count: u64,
    pub example: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssumptionUse {
    pub name: Assumption,
    /// Kernels whose emulation rested on it.
    pub emulated: u64,
    /// Executions that agreed with the emulator where its rival reading gives other bytes, a stand-in's included.
    #[serde(default)]
    pub told_apart: u64,
    /// Those of them that ran on a GPU, by its name.
    pub confirmed: BTreeMap<String, u64>,
    /// The GPUs on which a minimal mismatch rested on it.
    pub doubted: std::collections::BTreeSet<String>,
}

impl AssumptionUse {
    /// What GPUs have said of it.
    pub fn standing(&self) -> String {
        // The first release counted every execution that rested on an assumption, which confirms nothing.
        let confirmed = self
            .confirmed
            .iter()
            .filter(|(gpu, _)| self.told_apart > 0 && !self.doubted.contains(*gpu))
            .map(|(gpu, count)| format!("confirmed on {gpu} by {count} executions"));
        let said: Vec<_> =
            self.doubted.iter().map(|gpu| format!("a mismatch on {gpu} rests on it")).chain(confirmed).collect();
        if said.is_empty() { "no GPU has tested it".into() } else { said.join("; ") }
    }
}

/// The verdicts of one form on one toolchain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Form {
    pub toolchain: String,
    pub family: String,
    pub form: String,
    pub counts: Vec<Count>,
    /// For a function of `check`, how far the evidence goes where it compiled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extents: Vec<ExtentCount>,
}

named! {
    /// How much of a function's meaning was judged.
    pub enum Depth {
        Executed = "executed",
        /// Its requests to the asynchronous units were compared, and not performed.
        Requests = "requests-only",
        Compiled = "only-compiled",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExtentCount {
    pub target: nvconform_isa::Target,
    pub depth: Depth,
    /// Why it was only compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub cases: u64,
}

/// The target, the verdict, its stage, and the number of cases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count(pub nvconform_isa::Target, pub Standing, pub Option<Stage>, pub u64);

impl Evidence {
    /// The name of the source's language.
    pub fn language(&self) -> &'static str {
        match self.layer {
            Some(Layer::Mlir) => "MLIR",
            Some(Layer::Ptx) => "PTX",
            _ => "LLVM IR",
        }
    }
}

impl Results {
    /// `path` is the file or its folder.
    pub fn read(path: &Path) -> Result<Results> {
        let file = if path.is_dir() { path.join(FILE) } else { path.into() };
        Results::parse(&files::read_text(&file, MOST_BYTES)?)
            .with_context(|| format!("{} holds no results", file.display()))
    }

    pub fn parse(text: &str) -> Result<Results> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let results = serde_json::from_str::<Results>(text);
        let format = results
            .as_ref()
            .map(|results| results.format)
            .ok()
            .or_else(|| Some(serde_json::from_str::<Header>(text).ok()?.format));
        format.into_iter().try_for_each(|format| files::check_format(format, FORMAT))?;
        let mut results = results?;
        // The first release gave its commands no id, so their results are told apart by their contents.
        if results.scope.runs.is_empty() {
            results.scope.runs.insert(CaseId::of_parts(&[&text.trim()]).to_string(), results.totals.cases());
        }
        for finding in results.findings.iter().chain(&results.suspects) {
            // Both become paths, which must stay inside the folder that is written to.
            let plain = |name: &str| {
                !name.is_empty()
                    && !name.starts_with('.')
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            };
            let files = finding.evidence.recipe.iter().flat_map(|recipe| &recipe.files);
            let named = plain(&finding.id)
                && finding.case.strip_prefix("cases/").is_some_and(plain)
                && files.into_iter().all(|(name, _)| plain(name));
            ensure!(named, "finding {:?} has an id or a file that is no plain name", finding.id);
            finding
                .evidence
                .hardware
                .iter()
                .try_for_each(|hardware| hardware.launch.validate())
                .map_err(anyhow::Error::msg)?;
        }
        Ok(results)
    }

    /// The findings that have this id, one for each toolchain, and then the suspects.
    pub fn with_id(&self, id: &str) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.suspects).filter(move |finding| finding.id == id)
    }

    pub fn new_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.known)
    }

    pub fn judged(&self) -> u64 {
        self.totals.passed.saturating_add(self.totals.refused).saturating_add(self.totals.failed)
    }

    /// Whether all that was asked was judged, as far as the toolchain has it and no GPU is needed.
    pub fn is_conclusive(&self) -> bool {
        let totals = &self.totals;
        self.judged() > 0 && totals.inconclusive == 0 && totals.not_run <= totals.not_on_gpu && self.unjudged.is_empty()
    }

    /// 1 for a new finding, and otherwise 3 unless the results are conclusive.
    pub fn exit_status(&self) -> u8 {
        match self.new_findings().next() {
            Some(_) => 1,
            None if self.is_conclusive() => 0,
            None => 3,
        }
    }
}
