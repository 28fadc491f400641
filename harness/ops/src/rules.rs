//! What the ISA says of a form, and what that demands of a toolchain.

use nvconform_isa::{Feature, Layer, PtxVersion, Target};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// What the op needs of the target.
    pub needs: Vec<Feature>,
    /// What the code that runs it needs besides.
    pub scaffolding: Vec<Feature>,
    pub broken: Option<Broken>,
    /// Whether an immediate breaks a run-time rule.
    pub cannot_run: bool,
}

impl Rules {
    /// The features whose condition holds.
    pub fn needing(needs: &[(bool, Feature)], scaffolding: &[Feature]) -> Rules {
        let needs = needs.iter().filter(|(needed, _)| *needed).map(|&(_, feature)| feature).collect();
        Rules { needs, scaffolding: scaffolding.to_vec(), ..Rules::default() }
    }

    pub fn broken(self, broken: Option<Broken>) -> Rules {
        Rules { broken, ..self }
    }
}

/// The one thing that is wrong with a nearly valid op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken {
    /// Completes "the op has ...". It is part of a finding's identity.
    pub rule: String,
    /// The language in which it can be written.
    pub layer: Layer,
    /// Whether a toolchain may give it a meaning, so that valid PTX is no proof that something was dropped.
    pub tolerable: bool,
}

impl Broken {
    pub fn in_mlir(rule: impl Into<String>) -> Broken {
        Broken { rule: rule.into(), layer: Layer::Mlir, tolerable: false }
    }

    pub fn in_llvm(rule: &str) -> Broken {
        Broken { layer: Layer::Llvm, ..Broken::in_mlir(rule) }
    }

    pub fn tolerable(self) -> Broken {
        Broken { tolerable: true, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    /// Every stage must accept it.
    Valid,
    /// The chip or the version lacks the feature, so some LLVM stage must refuse it.
    WrongTarget(Feature),
    /// The verifier of its language must refuse it.
    IllFormed(Broken),
    /// A constant breaks a run-time rule, which no stage promises to check.
    BadConstant,
}

/// `target=auto` is the first of these that can run the kernel. Few targets make large batches.
const USUAL_TARGETS: [Target; 5] =
    [Target::plain(90), Target::specific(90), Target::specific(100), Target::specific(103), Target::specific(107)];

impl Rules {
    fn all_needs(&self) -> impl Iterator<Item = &Feature> {
        self.needs.iter().chain(&self.scaffolding)
    }

    pub(crate) fn usual_target(&self) -> Option<Target> {
        USUAL_TARGETS.into_iter().find(|&target| self.all_needs().all(|need| need.is_on(target)))
    }

    pub(crate) fn lowest_version(&self, target: Target) -> PtxVersion {
        self.all_needs().map(|need| need.first_version()).fold(target.first_version(), Ord::max)
    }
}
