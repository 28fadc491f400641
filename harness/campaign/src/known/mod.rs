//! The findings that are accepted, and so do not fail a run.

mod accept;

use crate::{Case, CaseFile, Kind, Signature, files, ledger::CaseId, results::Tool, verdict::Fail};
use anyhow::{Context, Result, ensure};
use nvconform_ops::{Data, Kernel};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};

const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    id: String,
    kind: Kind,
    stage: nvconform_isa::Stage,
    op: String,
    rule: String,
    #[serde(default)]
    dimensions: String,
    pub reason: String,
    /// The releases that show it. It is known on any toolchain, but counts as fixed only on these.
    pub toolchains: Vec<String>,
    /// Its minimal kernel, which every run tries again.
    pub kernel: Option<Kernel>,
    /// The hashes of its cases, where they are text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cases: Vec<CaseId>,
    /// For an entry that names only an op, the forms of PTX in which `check` takes a failure for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    forms: Vec<String>,
    /// The data on which the kernel fails, if it needs any.
    pub data: Option<Data>,
}

impl Entry {
    pub fn signature(&self) -> Signature {
        Signature {
            kind: self.kind,
            stage: self.stage,
            op: self.op.clone(),
            rule: self.rule.clone(),
            dimensions: self.dimensions.clone(),
        }
    }

    /// Whether it lists the form of PTX that ptxas refuses, or `None` if it has no list.
    pub(crate) fn lists_form(&self, form: Option<&str>) -> Option<bool> {
        (!self.forms.is_empty()).then(|| self.forms.iter().any(|own| own == form.unwrap_or("no line")))
    }

    /// Whether its kernel may fail on some data and pass on other.
    fn needs_data(&self) -> bool {
        matches!(self.kind, Kind::WrongCode | Kind::HardwareMismatch) && self.kernel.is_some_and(|kernel| kernel.runs())
    }

    /// Whether this is the case that was accepted, and not one that was edited from it.
    pub fn owns(&self, case: &Case) -> bool {
        match case {
            Case::Generated { kernel, data } => {
                // An entry that does not say on which data its kernel fails cannot know its own case.
                let same_data = match &self.data {
                    Some(own) => data.as_ref().map_or(own.is_empty(), |data| data == own),
                    None => !self.needs_data(),
                };
                self.kernel == Some(*kernel) && same_data
            }
            _ => self.cases.contains(&CaseId::of(case)),
        }
    }

    /// Whether a toolchain is expected to show it: one that is listed, or a later build of the newest release.
    pub(crate) fn is_expected_on(&self, tool: &Tool) -> bool {
        let newest = crate::Lab::DEFAULT_TOOLCHAIN;
        let number = |release: &str| release.strip_prefix("llvm-").and_then(|number| number.parse::<u32>().ok());
        let release = if number(&tool.release()) > number(newest) { newest.into() } else { tool.release() };
        self.toolchains.contains(&release) || self.toolchains.contains(&tool.name)
    }
}

impl Tool {
    /// `llvm-22` for any build that calls itself version 22. It labels results, and decides nothing that is tested.
    pub(crate) fn release(&self) -> String {
        self.version.split_once('.').map_or_else(|| self.name.clone(), |(major, _)| format!("llvm-{major}"))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    finding: Vec<Entry>,
}

/// By id.
#[derive(Clone, Debug, Default)]
pub struct Known(BTreeMap<String, Entry>);

impl Known {
    /// The project's list, as it was when this binary was built.
    pub fn built_in() -> Known {
        Known::parse(include_str!("../../known.toml")).expect("a test reads the project's list")
    }

    pub fn parse(text: &str) -> Result<Known> {
        let stored: Stored = files::parse_toml(text, FORMAT)?;
        for entry in &stored.finding {
            let (id, line) = (entry.signature().id(), || {
                text.lines().position(|line| line.contains(&entry.id)).map_or(1, |index| index + 1)
            });
            ensure!(entry.id == id, "line {}: the id of this signature is {id}, and not {}", line(), entry.id);
            ensure!(!entry.reason.trim().is_empty(), "line {}: finding {id} has no reason", line());
        }
        Ok(Known(stored.finding.into_iter().map(|entry| (entry.id.clone(), entry)).collect()))
    }

    pub fn read(path: &Path) -> Result<Known> {
        let known = Known::parse(&files::read_text(path, MOST_BYTES)?);
        let mut known = known.with_context(|| format!("{} is no list of known findings", path.display()))?;
        // The first release kept a kernel's data only in the case beside the list.
        for entry in known.0.values_mut().filter(|entry| entry.data.is_none() && entry.needs_data()) {
            let stored = CaseFile::read(&path.with_file_name("regressions").join(&entry.id).with_extension("toml"));
            if let Ok(CaseFile { case: Case::Generated { kernel, data }, .. }) = stored {
                entry.data = (entry.kernel == Some(kernel)).then(|| data.unwrap_or_default());
            }
        }
        Ok(known)
    }

    pub fn extend(&mut self, other: Known) {
        self.0.extend(other.0);
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.0.get(id)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.0.iter()
    }

    /// For a failure that could not be minimised: a known finding with its rule, all of whose dimensions it has.
    pub fn likely(&self, kernel: &Kernel, fail: &Fail) -> Option<Signature> {
        let fits = |entry: &&Entry| {
            (entry.kind, &entry.rule, entry.op.as_str()) == (fail.symptom.kind, &fail.symptom.rule, kernel.op())
                && entry.kernel.is_some_and(|minimal| minimal.shares_cause(&minimal, kernel))
        };
        self.0.values().find(fits).map(Entry::signature)
    }
}
