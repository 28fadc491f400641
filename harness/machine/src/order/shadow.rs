//! The latest accesses to each byte of a memory.
//!
//! Most pages are only ever accessed in the same few runs of bytes, by whole warps or by copies, so a page starts as a
//! list of those. It gets a cell for each unit of memory only when an access cuts across them, or there are too many.

use super::Stamp;
use rustc_hash::FxHashMap;
use std::ops::Range;

const PAGE_SHIFT: u32 = 10;
const PAGE_BYTES: u64 = 1 << PAGE_SHIFT;

/// The accesses of one kind that a page remembers. A list is empty until it is first needed.
#[derive(Debug, Default)]
pub struct History {
    pub last: Vec<Stamp>,
    /// An earlier access that the last one did not supersede, from as distant a thread as there was.
    pub far: Vec<Stamp>,
}

/// More runs take longer to search than cells take to check.
const MOST_RUNS: usize = 16;

/// The `unit_shift` of bytes that one thread accesses alone.
pub const WHOLE: u32 = 63;

/// Bytes that have only been accessed together, each time by neighbouring lanes that take neighbouring units.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    start: u16,
    end: u16,
    pub unit_shift: u32,
    /// Those of the first unit, in the order of [`Page::lists`].
    pub stamps: [Stamp; 4],
}

impl Run {
    pub fn lanes(&self) -> u32 {
        1 + ((u64::from(self.end - self.start) - 1) >> self.unit_shift) as u32
    }

    fn overlaps(&self, (start, end): (u16, u16)) -> bool {
        self.start < end && start < self.end
    }
}

/// Where a part starts and ends in its page.
#[inline]
fn offsets(part: &Range<u64>) -> (u16, u16) {
    let start = part.start % PAGE_BYTES;
    (start as u16, (start + part.end - part.start) as u16)
}

#[derive(Debug, Default)]
pub struct Page {
    number: u64,
    /// `None` once it has cells.
    runs: Option<Vec<Run>>,
    /// A cell stands for `1 << shift` bytes: the largest unit that no access has yet split.
    pub shift: u32,
    pub writes: History,
    pub reads: History,
}

/// Gives a list its cells if it has none.
#[inline]
pub fn cells(list: &mut Vec<Stamp>, shift: u32) -> &mut [Stamp] {
    if list.is_empty() {
        list.resize((PAGE_BYTES >> shift) as usize, Stamp(0));
    }
    list
}

impl Page {
    /// Each list, and whether it holds writes.
    pub fn lists(&mut self) -> [(&mut Vec<Stamp>, bool); 4] {
        let Page { writes, reads, .. } = self;
        [(&mut writes.last, true), (&mut writes.far, true), (&mut reads.last, false), (&mut reads.far, false)]
    }

    /// The run that is exactly this part, unless the page needs cells for it.
    #[inline]
    pub fn run(&mut self, part: &Range<u64>, unit_shift: u32) -> Option<&mut Run> {
        let (runs, (start, end)) = (self.runs.as_mut()?, offsets(part));
        let index = runs.iter().position(|run| run.overlaps((start, end))).unwrap_or(runs.len());
        if index == runs.len() && index < MOST_RUNS {
            runs.push(Run { start, end, unit_shift, stamps: [Stamp(0); 4] });
        }
        runs.get_mut(index).filter(|run| (run.start, run.end, run.unit_shift) == (start, end, unit_shift))
    }

    /// The runs that a part touches, unless the page has cells.
    pub fn runs_in(&self, part: &Range<u64>) -> Option<impl Iterator<Item = &Run>> {
        let offsets = offsets(part);
        Some(self.runs.as_ref()?.iter().filter(move |run| run.overlaps(offsets)))
    }

    /// Gives it cells that the part and each `unit` bytes of it cover exactly.
    #[inline]
    pub fn with_cells(&mut self, part: &Range<u64>, unit: u64) -> &mut Page {
        if let Some(runs) = self.runs.take() {
            self.expand(runs);
        }
        let shift = (part.start | part.end | unit | PAGE_BYTES).trailing_zeros();
        if shift < self.shift {
            self.refine(shift);
        }
        self
    }

    #[cold]
    fn expand(&mut self, runs: Vec<Run>) {
        let edges =
            runs.iter().fold(PAGE_BYTES, |edges, run| edges | u64::from(run.start | run.end) | 1 << run.unit_shift);
        let shift = edges.trailing_zeros();
        self.shift = shift;
        for run in runs {
            for ((list, _), first) in self.lists().into_iter().zip(run.stamps).filter(|(_, first)| first.0 != 0) {
                let own = &mut cells(list, shift)[usize::from(run.start) >> shift..usize::from(run.end) >> shift];
                own.iter_mut()
                    .zip(0..)
                    .for_each(|(stamp, cell)| *stamp = Stamp(first.0 + (cell >> (run.unit_shift - shift))));
            }
        }
    }

    #[cold]
    fn refine(&mut self, shift: u32) {
        let factor = std::mem::replace(&mut self.shift, shift) - shift;
        for (list, _) in self.lists() {
            list.resize(list.len() << factor, Stamp(0));
            (0..list.len()).rev().for_each(|index| list[index] = list[index >> factor]);
        }
    }

    /// The cells that a part of the page touches.
    #[inline]
    pub fn span(&self, part: &Range<u64>) -> Range<usize> {
        let cell = |place: u64| ((place % PAGE_BYTES) >> self.shift) as usize;
        cell(part.start)..cell(part.end - 1) + 1
    }

    pub fn place_of(&self, cell: usize) -> u64 {
        self.number << PAGE_SHIFT | (cell as u64) << self.shift
    }
}

/// Cuts a range of places at the edges of pages.
#[inline]
pub fn parts(mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let part = range.start..range.end.min((range.start | (PAGE_BYTES - 1)).saturating_add(1));
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

#[derive(Debug, Default)]
pub struct Shadow {
    index: FxHashMap<u64, usize>,
    /// Those past the number in `index` are spare.
    pages: Vec<Page>,
    recent: usize,
}

impl Shadow {
    pub fn clear(&mut self) {
        self.index.clear();
        self.recent = usize::MAX;
    }

    /// The host memory that it takes.
    pub fn bytes(&self) -> usize {
        let cells = |history: &History| history.last.capacity() + history.far.capacity();
        let runs = |page: &Page| page.runs.as_ref().map_or(0, |runs| size_of::<Run>() * runs.capacity());
        let stamps = |page: &Page| size_of::<Stamp>() * (cells(&page.writes) + cells(&page.reads));
        self.pages.iter().map(|page| size_of::<Page>() + runs(page) + stamps(page)).sum()
    }

    #[inline]
    pub fn page(&mut self, part: &Range<u64>) -> &mut Page {
        let number = part.start >> PAGE_SHIFT;
        if self.pages.get(self.recent).is_none_or(|page| page.number != number) {
            let next = self.index.len();
            self.recent = *self.index.entry(number).or_insert(next);
            if self.recent == next {
                self.pages.resize_with(self.pages.len().max(next + 1), Page::default);
                let page = &mut self.pages[next];
                page.number = number;
                page.runs.get_or_insert_with(|| Vec::with_capacity(MOST_RUNS / 2)).clear();
                page.lists().into_iter().for_each(|(list, _)| list.clear());
            }
        }
        &mut self.pages[self.recent]
    }

    /// The page of a part, if anything there was accessed.
    pub fn existing(&mut self, part: &Range<u64>) -> Option<&mut Page> {
        self.index.get(&(part.start >> PAGE_SHIFT)).map(|&index| &mut self.pages[index])
    }

    /// Whether any page that the range touches was accessed.
    pub fn may_know(&self, range: &Range<u64>) -> bool {
        let numbers = range.start >> PAGE_SHIFT..range.end.div_ceil(PAGE_BYTES);
        if numbers.end.saturating_sub(numbers.start) < self.index.len() as u64 {
            return numbers.into_iter().any(|number| self.index.contains_key(&number));
        }
        self.pages[..self.index.len()].iter().any(|page| numbers.contains(&page.number))
    }
}
