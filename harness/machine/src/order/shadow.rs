//! The latest accesses to each byte of a memory.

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

#[derive(Debug, Default)]
pub struct Page {
    number: u64,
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
        self.pages
            .iter()
            .map(|page| size_of::<Page>() + size_of::<Stamp>() * (cells(&page.writes) + cells(&page.reads)))
            .sum()
    }

    /// The page of a part, with cells that the part and each `unit` bytes of it cover exactly.
    #[inline]
    pub fn page_for(&mut self, part: &Range<u64>, unit: u64) -> &mut Page {
        let (number, shift) = (part.start >> PAGE_SHIFT, (part.start | part.end | unit | PAGE_BYTES).trailing_zeros());
        if self.pages.get(self.recent).is_none_or(|page| page.number != number) {
            let next = self.index.len();
            self.recent = *self.index.entry(number).or_insert(next);
            if self.recent == next {
                self.pages.resize_with(self.pages.len().max(next + 1), Page::default);
                let page = &mut self.pages[next];
                (page.number, page.shift) = (number, shift);
                page.lists().into_iter().for_each(|(list, _)| list.clear());
            }
        }
        let page = &mut self.pages[self.recent];
        if shift < page.shift {
            page.refine(shift);
        }
        page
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
