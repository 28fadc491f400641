//! The mismatches that one command has seen, and how they are grouped into findings.
//!
//! A GPU host has no compiler, so a kernel cannot be minimised there. The kernels that passed take its place: a
//! finding covers as many forms of its op as it can without covering one that passed.

use crate::{
    Case, Kind, Signature,
    ledger::Witness,
    meaning::first_difference,
    picture,
    results::{Evidence, Finding, HardwareEvidence},
};
use nvconform_device::Answer;
use nvconform_isa::{Assumption, Assumptions, Outcome, Stage, Trap};
use nvconform_ops::{Data, Kernel, Knob, Setting};
use std::collections::{BTreeMap, BTreeSet};

/// How a GPU's answer differs from the expected one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    Bytes,
    Trap {
        expected: Option<Trap>,
        actual: Option<Trap>,
    },
    RefusedMap,
    /// An error of the driver, which says nothing about the kernel.
    Error(String),
}

impl Difference {
    /// The two must not agree.
    pub fn between(expected: &Outcome, actual: &Answer) -> Difference {
        let trap = |outcome: &Outcome| if let Outcome::Trapped(trap) = outcome { Some(*trap) } else { None };
        match actual {
            Answer::RefusedMap => Difference::RefusedMap,
            Answer::Failed(message) => Difference::Error(message.clone()),
            Answer::Ended(actual) if trap(expected).or(trap(actual)).is_none() => Difference::Bytes,
            Answer::Ended(actual) => Difference::Trap { expected: trap(expected), actual: trap(actual) },
        }
    }

    pub fn rule(&self) -> String {
        match self {
            Difference::Trap { expected: Some(expected), actual: Some(actual) } => {
                format!("the GPU traps with {actual} and not {expected}")
            }
            Difference::Trap { actual: Some(trap), .. } => format!("the GPU traps with {trap}"),
            Difference::Trap { expected: Some(trap), .. } => format!("the GPU does not trap with {trap}"),
            Difference::Bytes | Difference::Trap { .. } => "other bytes".into(),
            Difference::RefusedMap => super::encoder::WRONGLY_REFUSED.into(),
            Difference::Error(message) => message.clone(),
        }
    }
}

/// The choices of data that a minimal case could not do without. A number needs only to be other than its simplest,
/// and a word must be one of those listed.
#[derive(Clone, Debug, Default)]
pub struct Essentials(pub BTreeMap<String, BTreeSet<String>>);

impl Essentials {
    pub fn of(knobs: &[Knob]) -> Essentials {
        let words =
            |knob: &Knob| if let Setting::Word(word) = &knob.setting { [word.clone()].into() } else { BTreeSet::new() };
        Essentials(
            knobs.iter().filter(|knob| !knob.simpler.is_empty()).map(|knob| (knob.name.clone(), words(knob))).collect(),
        )
    }

    pub fn are_in(&self, knobs: &[Knob]) -> bool {
        self.0.iter().all(|(name, words)| {
            let fits = |knob: &Knob| words.is_empty() || words.contains(&knob.setting.to_string());
            knobs.iter().any(|knob| knob.name == *name && !knob.simpler.is_empty() && fits(knob))
        })
    }

    /// Those that choose among words, such as the swizzle. Sizes mostly only make a fault visible, so they name none.
    fn telling(&self) -> Vec<String> {
        self.0.iter().filter(|(_, words)| !words.is_empty()).map(|(name, _)| name.clone()).collect()
    }
}

/// A case on which a GPU and the emulator differ.
pub struct Mismatch {
    pub kernel: Kernel,
    pub origin: String,
    pub stage: Stage,
    pub difference: Difference,
    /// The index of the cubin that showed it.
    pub cubin: usize,
    pub essentials: Essentials,
    pub assumed: Assumptions,
    /// The assumption whose rival reading gives the GPU's bytes.
    pub refuted: Option<Assumption>,
    pub case: Case,
    pub evidence: Evidence,
    /// The kernels that it accounts for.
    pub kernels: BTreeSet<Kernel>,
}

/// What a GPU ran.
pub struct Subject<'a> {
    pub origin: &'a str,
    pub kernel: Kernel,
    pub data: Option<Data>,
    pub ptx: &'a str,
    pub witness: Option<Witness>,
}

impl Mismatch {
    /// It is blamed on the emulator, and has no essentials, until the caller knows better.
    pub fn new(subject: Subject, hardware: HardwareEvidence, assumed: Assumptions, actual: &Answer) -> Mismatch {
        let (Subject { origin, kernel, data, ptx, witness }, launch) = (subject, &hardware.launch);
        let difference = Difference::between(&hardware.expected, actual);
        let (mut what, mut drawing) = (difference.rule(), None);
        if let (Outcome::Finished(expected), Answer::Ended(Outcome::Finished(actual))) = (&hardware.expected, actual) {
            let mut initial = Vec::new();
            launch.write_initial(&mut initial);
            what = first_difference(launch, expected, actual).unwrap_or(what);
            drawing = picture::draw(launch, &initial, expected, actual);
        }
        let HardwareEvidence { gpu, runs, recurrences, .. } = &hardware;
        let evidence = Evidence {
            kernel: Some(kernel.to_string()),
            form: Some((kernel.family().name().into(), kernel.form_id(), kernel.target().to_string())),
            seen: Some(Stage::Hardware),
            message: format!("{what}\non {}, it recurs in {recurrences} of {runs} runs", gpu.name),
            ptx: Some(ptx.into()),
            assumptions: assumed.iter().collect(),
            picture: drawing,
            hardware: Some(hardware),
            witness,
            ..Evidence::default()
        };
        Mismatch {
            kernel,
            origin: origin.into(),
            stage: Stage::Emulator,
            difference,
            cubin: 0,
            essentials: Essentials::default(),
            assumed,
            refuted: None,
            case: Case::Generated { kernel, data },
            evidence,
            kernels: [kernel].into(),
        }
    }

    /// The assumptions that it casts doubt on.
    pub fn doubted(&self) -> Assumptions {
        match self.refuted {
            _ if self.stage != Stage::Emulator || self.difference == Difference::RefusedMap => Assumptions::default(),
            Some(refuted) => [refuted].into_iter().collect(),
            None => self.assumed,
        }
    }

    /// Without the dimensions of its form, which depend on what else has run.
    pub fn signature(&self) -> Signature {
        let (kind, stage, mut rule) = (Kind::HardwareMismatch, self.stage, self.difference.rule());
        if let (Some(refuted), Stage::Emulator) = (self.refuted, stage) {
            let (op, rule) = (format!("the assumption {refuted}"), "the GPU follows its rival reading".into());
            return Signature { kind, stage, op, rule, dimensions: String::new() };
        }
        let names: Vec<_> = self.doubted().iter().map(|assumption| assumption.to_string()).collect();
        if !names.is_empty() {
            rule += &format!(", under the assumption {}", names.join(" and "));
        }
        let dimensions = if stage == Stage::Hardware { String::new() } else { self.essentials.telling().join(",") };
        Signature { kind, stage, op: self.kernel.op().into(), rule, dimensions }
    }

    /// Whether the form of the kernel is all that could tell this mismatch from another of its op.
    fn depends_on_form(&self) -> bool {
        self.stage != Stage::Hardware && self.doubted().is_empty() && self.essentials.telling().is_empty()
    }
}

/// The `name=value` terms of a form.
type Terms = Vec<String>;

fn terms(kernel: &Kernel) -> Terms {
    kernel.form_id().split(',').map(String::from).collect()
}

/// Whether a description by some terms takes in a kernel that has all of `own`.
pub fn covers<T: PartialEq>(general: &[T], own: &[T]) -> bool {
    general.iter().all(|term| own.contains(term))
}

#[derive(Default)]
pub struct Mismatches {
    pub all: Vec<Mismatch>,
    /// By op, the forms of the kernels that matched throughout.
    passed: BTreeMap<&'static str, BTreeSet<Terms>>,
}

impl Mismatches {
    /// Returns whether its form is new among those that passed.
    pub fn note_pass(&mut self, kernel: &Kernel) -> bool {
        self.passed.entry(kernel.op()).or_default().insert(terms(kernel))
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.all.iter().for_each(|own| groups.entry((own.signature(), &own.origin)).or_default().push(own));
        let mut findings = Vec::<Finding>::new();
        for ((signature, origin), mut members) in groups {
            members.sort_by_cached_key(|own| (own.essentials.0.len(), own.kernel.complexity(), own.kernel));
            let failing: BTreeSet<_> = members.iter().map(|own| terms(&own.kernel)).collect();
            let passed = self.passed.get(members[0].kernel.op()).filter(|_| members[0].depends_on_form());
            let passed: Vec<_> = passed.into_iter().flatten().filter(|&form| !failing.contains(form)).collect();
            while let Some(&first) = members.first() {
                let mut needed = terms(&first.kernel);
                for i in (0..needed.len()).rev() {
                    let term = needed.remove(i);
                    if passed.iter().any(|form| covers(&needed, form)) {
                        needed.insert(i, term);
                    }
                }
                let covered = members.extract_if(.., |own| covers(&needed, &terms(&own.kernel)));
                let count = covered.flat_map(|own| &own.kernels).collect::<BTreeSet<_>>().len() as u64;
                let dimensions = if needed.is_empty() { signature.dimensions.clone() } else { needed.join(",") };
                let signature = Signature { dimensions, ..signature.clone() };
                findings.push(Finding {
                    count,
                    ..Finding::new(signature, origin, first.case.clone(), first.evidence.clone())
                });
            }
        }
        findings
    }
}
