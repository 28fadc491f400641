//! What makes two failures one finding.

use crate::Kind;
use nvconform_isa::Stage;
use nvconform_oracle::ROUTES_DISAGREE;
use serde::{Deserialize, Serialize};

/// It holds nothing of a run, a machine, a toolchain or a tool's wording, so the same cause has the same id everywhere.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signature {
    pub kind: Kind,
    pub stage: Stage,
    pub op: String,
    /// The broken rule, or the typed difference.
    pub rule: String,
    /// The dimensions that minimising could not remove, as in a query.
    #[serde(default)]
    pub dimensions: String,
}

impl Signature {
    pub fn id(&self) -> String {
        let Signature { kind, stage, op, rule, dimensions } = self;
        blake3::hash(format!("{kind}\n{stage}\n{op}\n{rule}\n{dimensions}").as_bytes()).to_hex()[..10].into()
    }

    /// What is wrong, in a sentence.
    pub fn title(&self) -> String {
        let Signature { kind, stage, op, rule, dimensions } = self;
        let tool = match stage {
            Stage::MlirVerify => "The MLIR verifier",
            Stage::Lower => "convert-nvvm-to-llvm",
            Stage::Translate => "The MLIR translator",
            Stage::LlvmVerify if *kind == Kind::WrongCode || *kind == Kind::InvalidPtx => "LLVM's auto-upgrade",
            Stage::LlvmVerify => "The LLVM verifier",
            Stage::Opt => "opt -O2",
            Stage::Llc => "llc",
            Stage::Ptxas => "ptxas",
            Stage::Emulator => "The emulator",
            Stage::Hardware => "The GPU",
        };
        let sentence = match kind {
            Kind::Crash => match rule.split_once(" on ") {
                Some((verb, flaw)) => format!("{tool} {verb} on {op} with {flaw}"),
                None => format!("{tool} {rule} on {op}"),
            },
            Kind::VerifierHole => format!("{tool} accepts {op} with {rule}"),
            Kind::OverStrict => format!("{tool} refuses {rule} of {op}"),
            Kind::InvalidPtx => format!("{tool} turns {op} into PTX that ptxas refuses, for {rule}"),
            Kind::WrongCode if *stage == Stage::MlirVerify => format!("MLIR changes {op}: {rule}"),
            Kind::WrongCode if rule.starts_with(crate::legality::ANNOTATION) => format!("LLVM misprints {op}: {rule}"),
            Kind::WrongCode if rule.starts_with(ROUTES_DISAGREE) => {
                format!("MLIR's two routes disagree on {op}: {rule}")
            }
            Kind::WrongCode => format!("{tool} miscompiles {op}: {rule}"),
            Kind::HardwareMismatch => format!("{tool} is the odd one out on {op}: {rule}"),
        };
        if dimensions.is_empty() { sentence } else { format!("{sentence} ({})", dimensions.replace(',', ", ")) }
    }
}
