//! What became of one case.

use nvconform_isa::{Assumptions, Stage, named};
use nvconform_ops::Data;
use nvconform_toolchain::Missing;
use std::fmt;

named! {
    /// What is wrong.
    pub enum Kind {
        Crash = "crash",
        VerifierHole = "verifier-hole",
        OverStrict = "over-strict",
        InvalidPtx = "invalid-ptx",
        WrongCode = "wrong-code",
        HardwareMismatch = "hardware-mismatch",
    }
}

named! {
    /// A verdict without its particulars.
    pub enum Standing {
        Pass = "pass",
        Refused = "refused",
        Finding = "finding",
        Unsupported = "unsupported",
        Inconclusive = "inconclusive",
        NotRun = "not-run",
    }
}

impl Standing {
    /// Whether an oracle had its say.
    pub fn is_judged(self) -> bool {
        self <= Standing::Finding
    }
}

/// What a failure must keep while it shrinks. It never holds a tool's wording.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symptom {
    pub kind: Kind,
    /// For wrong or invalid PTX this is the back end, until blame has been settled.
    pub stage: Stage,
    /// The broken rule, or the typed difference.
    pub rule: String,
    /// The scaffolding op at fault, if it is not the op under test.
    pub scaffolding: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Fail {
    pub symptom: Symptom,
    /// The stage at which it shows, which can be later than the one at fault.
    pub seen: Stage,
    pub message: String,
    pub data: Option<Data>,
    pub assumed: Assumptions,
    pub lines: Lines,
}

/// Where the difference lies, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Lines {
    pub ptx: Option<u32>,
    pub reference: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    /// With the last stage that had its say.
    Pass(Stage),
    /// A stage rejected the case, and no oracle holds that against it.
    Refused(Stage, String),
    Fail(Box<Fail>),
    Unsupported(String),
    /// A lowering or a translation says that it does not handle the op. That counts as unsupported.
    Declined(Stage, String),
    Inconclusive(String),
    NotRun(String),
}

impl Verdict {
    pub(crate) fn fail(
        kind: Kind,
        stage: Stage,
        rule: impl Into<String>,
        seen: Stage,
        message: impl Into<String>,
    ) -> Verdict {
        let symptom = Symptom { kind, stage, rule: rule.into(), scaffolding: None };
        let message: String = message.into();
        let ptx = message.strip_prefix("line ").and_then(|rest| rest.split_once(':')?.0.parse().ok());
        Verdict::Fail(Box::new(Fail {
            symptom,
            seen,
            message,
            data: None,
            assumed: Assumptions::default(),
            lines: Lines { ptx, reference: None },
        }))
    }

    pub(crate) fn declined(stage: Stage, message: &str) -> Verdict {
        Verdict::Declined(stage, format!("{stage} declines: {}", crate::legality::gist(message)))
    }

    pub fn standing(&self) -> Standing {
        match self {
            Verdict::Pass(_) => Standing::Pass,
            Verdict::Refused(..) => Standing::Refused,
            Verdict::Fail(_) => Standing::Finding,
            Verdict::Unsupported(_) | Verdict::Declined(..) => Standing::Unsupported,
            Verdict::Inconclusive(_) => Standing::Inconclusive,
            Verdict::NotRun(_) => Standing::NotRun,
        }
    }

    pub fn stage(&self) -> Option<Stage> {
        match self {
            Verdict::Pass(stage) | Verdict::Refused(stage, _) => Some(*stage),
            Verdict::Fail(fail) => Some(fail.symptom.stage),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Fail> {
        if let Verdict::Fail(fail) = self { Some(fail) } else { None }
    }

    /// Why nothing was judged.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Verdict::Unsupported(reason)
            | Verdict::Declined(_, reason)
            | Verdict::Inconclusive(reason)
            | Verdict::NotRun(reason) => Some(reason),
            _ => None,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Verdict::Pass(stage) => write!(f, "pass, up to {stage}"),
            Verdict::Refused(stage, message) => {
                write!(f, "refused by {stage}: {}", message.lines().next().unwrap_or_default())
            }
            Verdict::Fail(fail) => write!(f, "{}, seen at {}: {}", fail.symptom.kind, fail.seen, fail.symptom.rule),
            other => write!(f, "{}: {}", other.standing(), other.reason().unwrap_or_default()),
        }
    }
}

impl From<Missing> for Verdict {
    fn from(missing: Missing) -> Verdict {
        match missing {
            Missing::Unsupported(reason) => Verdict::Unsupported(reason.into()),
            Missing::NotInstalled(reason) => Verdict::NotRun(reason.into()),
        }
    }
}
