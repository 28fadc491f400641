//! Vector clocks that share their structure.
//!
//! A clock gives, for each thread of the launch, the last epoch of that thread that is known. A launch may have
//! millions of threads, and most clocks differ in few of them, so a clock is a tree whose equal parts are one
//! allocation. A join then costs as much as the two clocks differ.

use crate::lanes_where;
use std::rc::Rc;

/// Each level of the tree takes this many bits of a key.
pub const LEVEL_BITS: u32 = 3;
const FANOUT: usize = 1 << LEVEL_BITS;

#[derive(Clone, Debug, Default)]
pub enum Clock {
    #[default]
    Empty,
    /// One warp, with one epoch for all lanes.
    Warp(u32),
    Lanes(Rc<[u32; 32]>),
    Branch(Rc<[Clock; FANOUT]>),
}

fn digit(key: u64, level: u32) -> usize {
    (key >> (LEVEL_BITS * level)) as usize % FANOUT
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        matches!(self, Clock::Empty)
    }

    /// Whether the two are one and the same, which implies that they are equal.
    #[inline]
    pub fn is_same(&self, other: &Clock) -> bool {
        match (self, other) {
            (Clock::Empty, Clock::Empty) => true,
            (Clock::Warp(a), Clock::Warp(b)) => a == b,
            (Clock::Lanes(a), Clock::Lanes(b)) => Rc::ptr_eq(a, b),
            (Clock::Branch(a), Clock::Branch(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub fn child(&self, index: usize) -> &Clock {
        match self {
            Clock::Branch(children) => &children[index],
            _ => &Clock::Empty,
        }
    }

    pub fn child_mut(&mut self, index: usize) -> &mut Clock {
        if self.is_empty() {
            *self = Clock::Branch(Rc::default());
        }
        let Clock::Branch(children) = self else { unreachable!("all keys have the same number of levels") };
        &mut Rc::make_mut(children)[index]
    }

    fn epochs(&self) -> [u32; 32] {
        match self {
            Clock::Warp(epoch) => [*epoch; 32],
            Clock::Lanes(epochs) => **epochs,
            _ => [0; 32],
        }
    }

    /// The lanes of a warp that are known up to this epoch. The warp lies `levels` below.
    #[inline]
    pub fn known(&self, warp: u64, levels: u32, epoch: u32) -> u32 {
        match (0..levels).rev().fold(self, |clock, level| clock.child(digit(warp, level))) {
            Clock::Warp(known) if *known >= epoch => u32::MAX,
            Clock::Lanes(epochs) => lanes_where(|lane| epochs[lane] >= epoch),
            _ => 0,
        }
    }

    /// Learns that these lanes of a warp have reached an epoch.
    pub fn raise(&mut self, warp: u64, levels: u32, lanes: u32, epoch: u32) {
        let leaf = (0..levels).rev().fold(self, |clock, level| clock.child_mut(digit(warp, level)));
        let own = || std::array::from_fn(|lane| if lanes >> lane & 1 == 1 { epoch } else { 0 });
        leaf.join(&if lanes == u32::MAX { Clock::Warp(epoch) } else { Clock::Lanes(Rc::new(own())) });
    }

    pub fn covers(&self, other: &Clock) -> bool {
        match (self, other) {
            (_, Clock::Empty) => true,
            (Clock::Empty, _) => false,
            (Clock::Warp(a), Clock::Warp(b)) => a >= b,
            (Clock::Branch(a), Clock::Branch(b)) => Rc::ptr_eq(a, b) || a.iter().zip(&**b).all(|(a, b)| a.covers(b)),
            _ => self.is_same(other) || self.epochs().iter().zip(other.epochs()).all(|(a, b)| *a >= b),
        }
    }

    /// Learns all that the other knows. If that is all that this one knows, the two become the same.
    pub fn join(&mut self, other: &Clock) {
        if other.is_empty() || self.is_same(other) {
            return;
        }
        if other.covers(self) {
            return self.clone_from(other);
        }
        if self.covers(other) {
            return;
        }
        if let (Clock::Branch(own), Clock::Branch(other)) = (&mut *self, other) {
            return Rc::make_mut(own).iter_mut().zip(&**other).for_each(|(own, other)| own.join(other));
        }
        let (own, other) = (self.epochs(), other.epochs());
        *self = Clock::Lanes(Rc::new(std::array::from_fn(|lane| own[lane].max(other[lane]))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_plain_vectors() {
        const WARPS: usize = 70;
        let mut rng = fastrand::Rng::with_seed(2);
        let mut clocks = vec![(Clock::Empty, vec![[0; 32]; WARPS]); 4];
        for step in 1..2000 {
            let (own, other, warp) = (rng.usize(..4), clocks[rng.usize(..4)].clone(), rng.usize(..WARPS));
            let (clock, plain) = &mut clocks[own];
            if rng.bool() {
                let (lanes, epoch) = (if rng.bool() { u32::MAX } else { rng.u32(1..) }, rng.u32(1..=step));
                clock.raise(warp as u64, 3, lanes, epoch);
                crate::lanes_of(lanes).for_each(|lane| plain[warp][lane] = epoch.max(plain[warp][lane]));
            } else {
                clock.join(&other.0);
                let pairs = plain.as_flattened_mut().iter_mut().zip(other.1.as_flattened());
                pairs.for_each(|(own, other)| *own = *other.max(own));
            }
            for ((clock, plain), epoch) in clocks.iter().zip(std::iter::repeat_with(|| rng.u32(1..=step))) {
                assert_eq!(clock.known(warp as u64, 3, epoch), lanes_where(|lane| plain[warp][lane] >= epoch));
            }
        }
    }
}
