//! The last defence of the budget of faults, for those whose exact cause cannot be found.
//!
//! A race, or a wrong guess that shows in many ways, gives a new minimal case each time, or none. So such faults are
//! also charged to each coarse trait of their case. When a trait has cost too much, the cases that have it are held
//! back. Among traits that have cost the same, the one that has run cleanly least often is the likeliest cause.

use nvconform_isa::{Assumption, Assumptions, Element, Interleave, Launch, Swizzle};
use nvconform_ops::Kernel;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

const MOST_FAULTS_PER_TRAIT: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trait {
    Assumption(Assumption),
    Interleave(Interleave),
    Swizzle(Swizzle),
    Element(Element),
    Op(&'static str),
}

pub type Traits = BTreeSet<Trait>;

pub fn traits(kernel: &Kernel, launch: &Launch, assumed: Assumptions) -> Traits {
    let of_maps = launch.maps.iter().flat_map(|(map, _)| {
        // Nearly every map has no interleave and no swizzle, so lacking them tells nothing.
        let interleave = (map.interleave != Interleave::None).then_some(Trait::Interleave(map.interleave));
        let swizzle = (map.swizzle != Swizzle::None).then_some(Trait::Swizzle(map.swizzle));
        [interleave, swizzle, Some(Trait::Element(map.element))]
    });
    of_maps.flatten().chain(assumed.iter().map(Trait::Assumption)).chain([Trait::Op(kernel.op())]).collect()
}

#[derive(Default)]
pub struct Accounts {
    /// The traits of each case that faulted, with the faults that it cost, until one of them is barred.
    incidents: Vec<(Traits, u32)>,
    clean_runs: BTreeMap<Trait, u64>,
    barred: Traits,
}

impl Accounts {
    pub fn note_clean(&mut self, traits: &Traits) {
        traits.iter().for_each(|&own| *self.clean_runs.entry(own).or_default() += 1);
    }

    pub fn bars(&self, traits: &Traits) -> bool {
        !self.barred.is_disjoint(traits)
    }

    pub fn charge(&mut self, traits: Traits, faults: u32) {
        let cost = |own: &Trait| -> u32 {
            self.incidents.iter().filter(|(earlier, _)| earlier.contains(own)).map(|(_, faults)| faults).sum()
        };
        let worst = traits.iter().copied().max_by_key(|own| (cost(own), Reverse(self.clean_runs.get(own))));
        match worst.filter(|worst| cost(worst) > 0 && cost(worst) + faults >= MOST_FAULTS_PER_TRAIT) {
            Some(worst) => {
                self.incidents.retain(|(earlier, _)| !earlier.contains(&worst));
                self.barred.insert(worst);
            }
            None => self.incidents.push((traits, faults)),
        }
    }
}
