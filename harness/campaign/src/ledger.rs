//! What became of each single case, so that two results can be compared case by case.
//!
//! Counts cannot show that a finding is fixed, since they do not say which cases passed. So results also hold a short
//! hash of each case that was planned, stored or given. Random cases are left out, as there is no end to them.

use crate::{Case, Kind, Signature, Verdict, judge::stable_hash, text::TextCase};
use nvconform_isa::{Stage, named, serde_by_text};
use nvconform_ops::{Data, Kernel};
use nvconform_toolchain::Options;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt, num::ParseIntError, str::FromStr};

/// The hash of all that makes a case. Results and known findings store it, so its recipes never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CaseId(u64);

impl CaseId {
    pub(crate) fn of_parts(parts: &[&dyn fmt::Display]) -> CaseId {
        CaseId(stable_hash(&parts.iter().map(|part| format!("{part}\0")).collect::<String>()))
    }

    pub(crate) fn of_kernel(kernel: &Kernel, data: Option<&Data>) -> CaseId {
        let settings = data.into_iter().flatten().map(|(name, setting)| format!("{name}={setting} "));
        CaseId::of_parts(&[kernel, &data.is_some(), &settings.collect::<String>()])
    }

    pub(crate) fn of_text(case: &TextCase) -> CaseId {
        // The op's name is only a label.
        let TextCase {
            op: _,
            layer,
            target,
            ptx,
            optimise,
            short_pointers,
            check_target,
            expect,
            declarations,
            body,
            options,
            run,
        } = case;
        let declarations = declarations.join("\n");
        let plain = CaseId::of_parts(&[
            layer,
            target,
            ptx,
            optimise,
            short_pointers,
            check_target,
            expect,
            &declarations,
            body,
        ]);
        let spelt = |run| serde_json::to_string(run).expect("a run is plain data");
        run.iter().fold(plain.with_options(options), |id, run| CaseId::of_parts(&[&id, &spelt(run)]))
    }

    /// Options came later than the first stored hashes, so they count only where there are any.
    pub(crate) fn with_options(self, options: &Options) -> CaseId {
        let spelt = || serde_json::to_string(options).expect("options are plain data");
        if options.is_empty() { self } else { CaseId::of_parts(&[&self, &spelt()]) }
    }

    pub fn of(case: &Case) -> CaseId {
        match case {
            Case::Generated { kernel, data } => CaseId::of_kernel(kernel, data.as_ref()),
            Case::Text(text) => CaseId::of_text(text),
            Case::Map(map) => CaseId::of_map(map),
        }
    }

    pub(crate) fn of_map(map: &nvconform_isa::TensorMap) -> CaseId {
        CaseId::of_parts(&[&serde_json::to_string(map).expect("a map is plain data")])
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for CaseId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<CaseId, ParseIntError> {
        u64::from_str_radix(text, 16).map(CaseId)
    }
}

serde_by_text!(CaseId);

named! {
    /// How a case ended, unless it failed: then it is counted under its finding.
    pub enum Fate {
        Passed = "passed",
        /// A stage refused it, as the rules or its own test say that one should.
        Refused = "refused",
        /// A stage refused it, and nothing says that one should.
        Rejected = "rejected",
        /// It was asked for, but was unsupported, inconclusive or not run.
        Unjudged = "unjudged",
    }
}

/// What the cases of one group have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ending {
    pub toolchain: String,
    pub fate: Fate,
    /// The last stage that had its say.
    pub stage: Option<Stage>,
    /// It stands for the data sets that the cases were run on.
    pub sampling: u64,
    /// What people call the cases. It is empty where they passed or were rightly refused, and for a second id of a case.
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseGroup {
    #[serde(flatten)]
    pub ending: Ending,
    pub cases: BTreeSet<CaseId>,
}

/// The case that a finding was minimised from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub case: CaseId,
    /// As in [`Ending`], if it failed on data.
    pub sampling: Option<u64>,
}

impl Verdict {
    /// `None` for a failure. `refusable` says whether the rules or the case's test expect a refusal.
    pub(crate) fn fate(&self, refusable: bool) -> Option<Fate> {
        Some(match self {
            Verdict::Pass(_) => Fate::Passed,
            Verdict::Refused(..) if refusable => Fate::Refused,
            Verdict::Refused(..) | Verdict::Declined(..) => Fate::Rejected,
            Verdict::Unsupported(_) | Verdict::Inconclusive(_) | Verdict::NotRun(_) => Fate::Unjudged,
            Verdict::Fail(_) => return None,
        })
    }
}

impl Signature {
    /// Whether this ending of the finding's own case shows it fixed: the case got as far as the stage at fault, and
    /// that stage did right.
    pub(crate) fn is_cleared_by(&self, fate: Fate, stage: Option<Stage>) -> bool {
        let needed = if self.kind == Kind::HardwareMismatch { Stage::Hardware } else { self.stage };
        let right = match fate {
            Fate::Passed | Fate::Refused => true,
            // An error is a cure for dying and for letting something bad through, but for nothing else.
            Fate::Rejected => matches!(self.kind, Kind::Crash | Kind::VerifierHole | Kind::InvalidPtx),
            Fate::Unjudged => false,
        };
        right && stage >= Some(needed)
    }
}
