//! Operations in which the lanes of a warp exchange values: shuffles, votes, matches, reductions and elections.
//!
//! The members may come from different instructions and at different times. Each leaves its operands with the warp,
//! and the last to come computes the answers for all.

use crate::{Machine, Threads, lanes_of, lanes_where, order::Clock, warp::Wait};
use nvconform_isa::{Element, Fault, Reading, Reduction, tmem::LoadReduction};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// `bar.warp.sync`, the only one that orders memory.
    Synchronise,
    Shuffle(Shuffle),
    Vote(Vote),
    Match {
        all: bool,
        bits: u32,
    },
    Reduce(Reduction, Element),
    /// The minimum or maximum of floats, which has the options of a reducing tensor-memory load.
    ReduceFloats(LoadReduction),
    Elect,
}

#[derive(Clone, Debug, Default)]
pub struct CollectiveOperands {
    /// A vote is true if it is not zero. Where [`Collective::passes_undefined`] holds, the upper half has the undefined
    /// bits of the lower. The upper half of an answer then has its own, which for a vote or a match also mark its flag.
    pub values: [u64; 32],
    /// A shuffle's operands `b` and `c`.
    pub selectors: [u32; 32],
    pub clamps: [u32; 32],
}

impl Collective {
    /// Whether its values have 32 bits, which leaves room to say which of those are undefined.
    pub fn passes_undefined(self) -> bool {
        !matches!(self, Collective::Match { bits: 64, .. })
    }

    /// The undefined bits of an answer that all these lanes' values go into.
    fn undefined_bits(self, lanes: u32, values: &[u64; 32]) -> u32 {
        let undefined = |lane: usize| (values[lane] >> 32) as u32;
        let union = |bits_of: &dyn Fn(usize) -> u32| lanes_of(lanes).fold(0, |all, lane| all | bits_of(lane));
        let any_undefined = union(&undefined);
        if any_undefined == 0 || !self.passes_undefined() {
            return 0;
        }
        // These are the bits in which some member is sure to have a one, and a zero.
        let ones = union(&|lane| values[lane] as u32 & !undefined(lane));
        let zeros = union(&|lane| !(values[lane] as u32) & !undefined(lane));
        match self {
            Collective::Vote(Vote::Ballot) => lanes & lanes_where(|lane| undefined(lane) != 0),
            Collective::Vote(Vote::All) => !zeros & 1,
            Collective::Vote(Vote::Any) => !ones & 1,
            Collective::Vote(Vote::Uniform) => !(ones & zeros) & 1,
            Collective::Reduce(Reduction::And, _) => any_undefined & !zeros,
            Collective::Reduce(Reduction::Or, _) => any_undefined & !ones,
            Collective::Reduce(Reduction::Xor, _) => any_undefined,
            Collective::Reduce(Reduction::Add, _) => u32::MAX << any_undefined.trailing_zeros(),
            _ => u32::MAX,
        }
    }
}

impl Shuffle {
    /// The lane that a lane reads from, if that is in range (ISA, `shfl.sync`).
    #[inline]
    fn source(self, lane: usize, selector: u32, clamp: u32) -> Option<usize> {
        let [lane, selector, segment, clamp] = [lane as u32, selector, clamp >> 8, clamp].map(|bits| bits as i32 & 31);
        let limit = lane & segment | clamp & !segment;
        let source = match self {
            Shuffle::Up => lane - selector,
            Shuffle::Down => lane + selector,
            Shuffle::Butterfly => lane ^ selector,
            Shuffle::Index => lane & segment | selector & !segment,
        };
        (if self == Shuffle::Up { source >= limit } else { source <= limit }).then_some(source as usize)
    }
}

impl Machine {
    /// These threads execute a collective at `pc`, all with this mask of members. Returns whether they block.
    pub fn collective(
        &mut self,
        (threads, pc): (Threads, u32),
        collective: Collective,
        members: u32,
        operands: &CollectiveOperands,
    ) -> Result<bool, Fault> {
        if threads.lanes & !members != 0 {
            self.focus.threads.lanes = threads.lanes & !members;
            return Err(Fault::Undefined("a thread executes a warp-wide operation and is not in its membermask"));
        }
        let warp = self.warp(threads);
        if members & warp.alive() == threads.lanes {
            self.answer(threads, collective, operands);
            return Ok(false);
        }
        let kept = warp.operands.get_or_insert_default();
        for lane in lanes_of(threads.lanes) {
            (kept.values[lane], kept.selectors[lane]) = (operands.values[lane], operands.selectors[lane]);
            kept.clamps[lane] = operands.clamps[lane];
        }
        warp.pc = pc;
        self.block(threads, Wait::Members(collective, members));
        self.complete_collectives(threads);
        Ok(true)
    }

    /// Answers each collective of the warp whose members have all come or exited.
    pub(crate) fn complete_collectives(&mut self, threads: Threads) {
        loop {
            let warp = self.warp(threads);
            let complete = warp.groups.iter().find_map(|group| match group.wait? {
                wait @ Wait::Members(collective, members) if warp.waiting(wait) == members & warp.alive() => {
                    Some((wait, collective, members & warp.alive()))
                }
                _ => None,
            });
            let Some((wait, collective, lanes)) = complete else { return };
            let operands = warp.operands.clone().unwrap_or_default();
            warp.merge(wait);
            warp.wake(wait, true);
            self.answer(threads.with(lanes), collective, &operands);
        }
    }

    /// Orders all that these lanes have done before all that they do next.
    pub(crate) fn synchronise_lanes(&mut self, threads: Threads) {
        let warp = &mut self.warps[threads.warp];
        let (mut clock, lanes) = (Clock::Empty, threads.lanes | !warp.alive());
        warp.views.release_into(&mut clock, lanes, &self.order.layout);
        warp.views.acquire(lanes, &clock);
    }

    fn answer(&mut self, threads: Threads, collective: Collective, operands: &CollectiveOperands) {
        let (warp, lanes, values) = (&mut self.warps[threads.warp], threads.lanes, &operands.values);
        let members = || lanes_of(lanes).map(|lane| values[lane] & 0xFFFF_FFFF);
        let equal_to = |value: u64| lanes & lanes_where(|lane| values[lane] == value);
        // These are ordinary instructions, so the assumptions about reductions by copies do not apply.
        let reading = &mut Reading::default();
        let answers = &mut warp.answers;
        match collective {
            Collective::Synchronise => return self.synchronise_lanes(threads),
            Collective::Shuffle(shuffle) => {
                let (mut in_range, mut undefined) = (0, 0);
                for lane in lanes_of(lanes) {
                    let source = shuffle.source(lane, operands.selectors[lane], operands.clamps[lane]);
                    in_range |= u32::from(source.is_some()) << lane;
                    undefined |= (!lanes >> source.unwrap_or(lane) & 1) << lane;
                    answers.values[lane] = values[source.unwrap_or(lane) % 32];
                }
                answers.flags = answers.flags & !lanes | in_range;
                answers.undefined = answers.undefined & !lanes | undefined;
            }
            Collective::Vote(vote) => {
                let ballot = lanes & lanes_where(|lane| values[lane] as u32 != 0);
                let flag = match vote {
                    Vote::All => ballot == lanes,
                    Vote::Any | Vote::Ballot => ballot != 0,
                    Vote::Uniform => ballot == lanes || ballot == 0,
                };
                answers.give(lanes, ballot.into(), flag);
            }
            Collective::Match { all: true, .. } => {
                let agree = equal_to(values[threads.first_lane()]) == lanes;
                answers.give(lanes, if agree { lanes.into() } else { 0 }, agree);
            }
            Collective::Match { all: false, .. } => {
                lanes_of(lanes).for_each(|lane| answers.give(1 << lane, equal_to(values[lane]).into(), false))
            }
            Collective::Reduce(reduction, element) => {
                let result = members().reduce(|a, b| reduction.apply(element, a, b, reading) & 0xFFFF_FFFF);
                answers.give(lanes, result.unwrap_or(0), false);
            }
            Collective::ReduceFloats(reduction) => {
                // The first value goes in twice, so that a lone NaN becomes canonical too.
                let floats = members().take(1).chain(members()).map(|value| value as u32);
                answers.give(lanes, reduction.fold(floats, reading).into(), false);
            }
            // The ISA only says that the choice is deterministic. The lowest lane is what CUTLASS relies on.
            Collective::Elect => {
                answers.give(lanes, threads.first_lane() as u64, false);
                answers.flags |= 1 << threads.first_lane();
            }
        }
        // A shuffle has moved each lane's undefined bits along with its value.
        if !matches!(collective, Collective::Shuffle(_)) {
            let (answers, undefined) =
                (&mut self.warps[threads.warp].answers, collective.undefined_bits(lanes, values));
            lanes_of(lanes).for_each(|lane| answers.values[lane] |= u64::from(undefined) << 32);
        }
    }
}
