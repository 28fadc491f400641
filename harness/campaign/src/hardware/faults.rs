//! Keeps one cause of faults from using up all that a GPU is allowed.
//!
//! Each fault costs a context. Once the cause of one is known, the cases that would only show it again are held
//! back, and every other case still runs.

use super::mismatch::{Difference, Essentials, covers};
use nvconform_isa::Stage;
use nvconform_ops::{Kernel, Knob};
use std::collections::BTreeSet;

/// Past this many faults, a cause that needs no data holds back its whole op. One that needs a word, such as a swizzle,
/// holds back every word but the simplest past twice as many.
const MOST_FAULTS_PER_CAUSE: u32 = 12;

/// A kernel's dimensions, or some of them.
type Dimensions = Vec<(&'static str, String)>;

pub struct FaultCause {
    pub difference: Difference,
    pub stage: Stage,
    /// With none, its kernels fault on their simplest data.
    pub essentials: Essentials,
    ops: BTreeSet<&'static str>,
    /// For a cause that needs no data: what the kernels that showed it have in common, in one or more groups.
    shared: Vec<Dimensions>,
    faults: u32,
}

impl FaultCause {
    /// Whether a fault of this kernel could have this cause, if its data allows.
    pub fn may_apply(&self, kernel: &Kernel, difference: &Difference) -> bool {
        self.difference == *difference && (!self.essentials.0.is_empty() || self.ops.contains(kernel.op()))
    }

    fn holds_back(&self, kernel: &Kernel, knobs: &[Knob]) -> bool {
        let (spent, own_op) = (self.faults >= MOST_FAULTS_PER_CAUSE, self.ops.contains(kernel.op()));
        if self.essentials.0.is_empty() {
            return own_op && (spent || self.shared.iter().any(|shared| covers(shared, &kernel.dimensions())));
        }
        // Data that two ops have faulted on is taken to be bad for all.
        (own_op || self.ops.len() > 1) && self.essentials.are_in(knobs)
    }
}

#[derive(Default)]
pub struct FaultCauses {
    pub all: Vec<FaultCause>,
    /// The kernels that have run without a fault.
    clean: BTreeSet<Kernel>,
}

impl FaultCauses {
    pub fn note_clean(&mut self, kernel: Kernel) {
        self.clean.insert(kernel);
    }

    pub fn hold_back(&self, kernel: &Kernel, knobs: impl FnOnce() -> Vec<Knob>) -> bool {
        // Naming a case's choices takes longer than running it, so that waits until there is a cause.
        let knobs = std::cell::LazyCell::new(knobs);
        self.all.iter().any(|cause| cause.holds_back(kernel, &knobs))
    }

    /// Returns its index. It has yet to be charged.
    pub fn add(&mut self, difference: Difference, stage: Stage, essentials: Essentials) -> usize {
        self.all.push(FaultCause {
            difference,
            stage,
            essentials,
            ops: BTreeSet::new(),
            shared: Vec::new(),
            faults: 0,
        });
        self.all.len() - 1
    }

    /// The cause has shown in `kernel`, on a minimal case with these essentials, and finding that out cost `faults`.
    pub fn charge(&mut self, index: usize, kernel: &Kernel, essentials: &Essentials, faults: u32) {
        let (cause, own) = (&mut self.all[index], kernel.dimensions());
        cause.ops.insert(kernel.op());
        cause.faults += faults;
        for (name, words) in cause.essentials.0.iter_mut().filter(|(_, words)| !words.is_empty()) {
            words.extend(essentials.0.get(name).into_iter().flatten().cloned());
            if cause.faults >= 2 * MOST_FAULTS_PER_CAUSE {
                words.clear();
            }
        }
        // A group grows to take in the kernel, unless it would then cover one that is known to be clean.
        self.clean.remove(kernel);
        let clean: Vec<_> =
            self.clean.iter().filter(|clean| clean.op() == kernel.op()).map(Kernel::dimensions).collect();
        for shared in &mut cause.shared {
            let wider: Dimensions = shared.iter().filter(|dimension| own.contains(dimension)).cloned().collect();
            if !clean.iter().any(|clean| covers(&wider, clean)) {
                *shared = wider;
                return;
            }
        }
        cause.shared.push(own);
    }
}
