//! Sets of a warp's lanes, as masks of 32 bits.

/// Some threads of one warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Threads {
    /// The block and the warp are counted over those that are resident, and their numbers are used again.
    pub block: usize,
    pub warp: usize,
    pub lanes: u32,
}

impl Threads {
    pub fn with(self, lanes: u32) -> Threads {
        Threads { lanes, ..self }
    }

    pub fn first_lane(self) -> usize {
        self.lanes.trailing_zeros() as usize % 32
    }

    /// Each thread on its own.
    pub fn each(self) -> impl Iterator<Item = Threads> {
        lanes_of(self.lanes).map(move |lane| self.with(1 << lane))
    }

    pub(crate) fn includes(self, other: Threads) -> bool {
        self.warp == other.warp && other.lanes & !self.lanes == 0
    }
}

#[inline]
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub fn lanes_where(mut holds: impl FnMut(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..32 {
        mask |= if holds(lane) { 1 << lane } else { 0 };
    }
    mask
}
