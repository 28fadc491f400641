//! What each thread of a warp knows to have happened.

use super::{Layout, Stamp, clock::Clock};
use std::rc::Rc;

/// A thread's knowledge has one clock for each way in which an access can be ordered before it. They are the
/// children of one root, so that synchronisation hands them on together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// Plain happens-before.
    Generic,
    /// What a `fence.proxy.async` has passed on to copies, in each state space.
    AsyncShared,
    AsyncGlobal,
    /// What a `fence.proxy.tensormap` has released.
    TensorMap,
    /// What a `fence.mbarrier_init` has released, which counts for `mbarrier.init` alone.
    BarrierInit,
}

/// The halves of release and acquire patterns that a thread has begun. Each array is indexed by a scope's level.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// What it knew at its last releasing fence, which its next strong write publishes.
    pub fenced: [Clock; 3],
    /// What its strong reads have seen published, which its next acquiring fence makes known.
    pub observed: [Clock; 3],
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub clock: Clock,
    pub patterns: Option<Rc<Patterns>>,
}

impl View {
    pub fn patterns_mut(&mut self) -> &mut Patterns {
        Rc::make_mut(self.patterns.get_or_insert_default())
    }

    fn is_same(&self, other: &View) -> bool {
        let address = |view: &View| view.patterns.as_ref().map(Rc::as_ptr);
        self.clock.is_same(&other.clock) && address(self) == address(other)
    }
}

/// The views of a warp's lanes. Lanes that have synchronised alike share one.
#[derive(Debug, Default)]
pub struct Views {
    pub id: u64,
    /// The epoch of the warp's accesses from now on. Each release by any of its lanes starts a new one.
    pub epoch: u32,
    parts: Vec<(u32, View)>,
}

impl Views {
    pub fn reset(&mut self, id: u64) {
        (self.id, self.epoch) = (id, 1);
        self.parts.clear();
        self.parts.push((u32::MAX, View::default()));
    }

    pub fn of(&self, lanes: u32) -> impl Iterator<Item = &View> {
        self.parts.iter().filter(move |(own, _)| own & lanes != 0).map(|(_, view)| view)
    }

    /// Changes the views of these lanes and of no others.
    pub fn update(&mut self, lanes: u32, mut change: impl FnMut(u32, &mut View)) {
        for index in 0..self.parts.len() {
            let (own, view) = &mut self.parts[index];
            let (inside, outside) = (*own & lanes, *own & !lanes);
            if inside != 0 {
                let rest = (outside != 0).then(|| (outside, view.clone()));
                *own = inside;
                change(inside, view);
                self.parts.extend(rest);
            }
        }
    }

    pub fn acquire(&mut self, lanes: u32, clock: &Clock) {
        self.update(lanes, |_, view| view.clock.join(clock));
        self.parts.dedup_by(|(lanes, view), (kept, other)| {
            let same = view.is_same(other);
            *kept |= if same { *lanes } else { 0 };
            same
        });
    }

    /// Adds to `clock` all that these lanes have done and know.
    pub fn release_into(&mut self, clock: &mut Clock, lanes: u32, layout: &Layout) {
        self.of(lanes).for_each(|view| clock.join(&view.clock));
        clock.child_mut(Channel::Generic as usize).raise(self.id, layout.levels, lanes, self.epoch);
        self.epoch += 1;
    }

    /// Passes all that these lanes have done and know on to other channels.
    pub fn pass_on(&mut self, lanes: u32, channels: &[Channel], layout: &Layout) {
        let (id, epoch) = (self.id, self.epoch);
        self.update(lanes, |lanes, view| {
            let mut known = view.clock.child(Channel::Generic as usize).clone();
            known.raise(id, layout.levels, lanes, epoch);
            channels.iter().for_each(|&channel| view.clock.child_mut(channel as usize).join(&known));
        });
        self.epoch += 1;
    }

    /// The lanes of the stamp's warp whose accesses in its epoch all these lanes know through a channel.
    #[inline]
    pub fn known(&self, lanes: u32, channel: Channel, stamp: Stamp, layout: &Layout) -> u32 {
        if layout.manner(stamp).pending {
            return 0;
        }
        let (warp, epoch) = (layout.warp(stamp), layout.epoch(stamp));
        let known = |view: &View| view.clock.child(channel as usize).known(warp, layout.levels, epoch);
        self.of(lanes).fold(u32::MAX, |all, view| all & known(view))
    }

    /// All that any lane has done or knows in the generic channel, or would know after an acquiring fence.
    pub fn all_heard(&self, layout: &Layout) -> Clock {
        let mut heard = Clock::Empty;
        for view in self.of(u32::MAX) {
            let observed = view.patterns.iter().flat_map(|patterns| &patterns.observed);
            observed.chain([&view.clock]).for_each(|clock| heard.join(clock.child(Channel::Generic as usize)));
        }
        heard.raise(self.id, layout.levels, u32::MAX, self.epoch);
        heard
    }

    /// Whether one lane knows of an access through a channel.
    pub fn knows(&self, lane: usize, channel: Channel, stamp: Stamp, layout: &Layout) -> bool {
        let own = (layout.warp(stamp), stamp.lane()) == (self.id, lane) && !layout.manner(stamp).pending;
        own && channel == Channel::Generic || self.known(1 << lane, channel, stamp, layout) >> stamp.lane() & 1 == 1
    }
}
