//! Which plain writes the async and tensormap proxies can see yet.
//!
//! A write reaches another thread's asynchronous copy through a proxy fence and a barrier, in either order.

use super::{Threads, memory::as_shared};
use crate::program::Space;
use nvconform_isa::Fault;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Fresh,
    /// Its writers have fenced, and no barrier has followed.
    Fenced,
    /// A barrier has passed; `threads` are now those that have fenced since.
    Visible,
}

#[derive(Debug)]
struct Write {
    range: Range<u64>,
    threads: Threads,
    state: State,
}

#[derive(Debug, Default)]
pub struct Proxies {
    /// Plain writes that not every thread's copies can see.
    writes: Vec<Write>,
    /// Tensor maps by their address, with a block that may use them.
    acquired: Vec<(u64, usize)>,
    unreleased: Vec<u64>,
}

impl Proxies {
    pub fn reset(&mut self) {
        self.writes.clear();
        self.acquired.clear();
        self.unreleased.clear();
    }

    #[inline]
    pub fn write(&mut self, threads: Threads, range: Range<u64>) {
        match self.writes.last_mut() {
            Some(last) if last.range.end == range.start && last.threads == threads && last.state == State::Fresh => {
                last.range.end = range.end;
            }
            _ => self.writes.push(Write { range, threads, state: State::Fresh }),
        }
    }

    pub fn fence(&mut self, threads: Threads, space: Space) {
        for write in &mut self.writes {
            let covered = match as_shared(write.range.start) {
                Some(_) => space != Space::Global,
                None => matches!(space, Space::Generic | Space::Global),
            };
            let same_warp = write.threads.warp == threads.warp;
            match write.state {
                State::Fresh if covered && same_warp && write.threads.lanes & !threads.lanes == 0 => {
                    write.state = State::Fenced
                }
                State::Visible if covered && same_warp => write.threads.lanes |= threads.lanes,
                State::Visible if covered && write.threads.lanes == 0 => write.threads = threads,
                _ => {}
            }
        }
    }

    /// The blocks for which `passed` holds have synchronised.
    pub fn barrier(&mut self, passed: impl Fn(usize) -> bool) {
        self.writes.retain_mut(|write| match write.state {
            _ if !passed(write.threads.block) => true,
            State::Fresh => {
                (write.state, write.threads.lanes) = (State::Visible, 0);
                true
            }
            State::Fenced => false,
            State::Visible => write.threads.lanes == 0,
        });
    }

    /// Checks that a copy by `thread` is ordered after every plain write that it `touches`.
    pub fn check_copy(&self, thread: Threads, touches: impl Fn(&Range<u64>) -> bool) -> Result<(), Fault> {
        self.writes.iter().filter(|write| touches(&write.range)).try_for_each(|write| match write.state {
            State::Fenced => {
                Fault::undefined_if(write.threads != thread, "a copy follows another thread's write with no barrier")
            }
            State::Visible if write.threads.warp == thread.warp && write.threads.lanes & thread.lanes != 0 => Ok(()),
            _ => Err(Fault::Undefined("a copy follows a plain write with no fence.proxy.async")),
        })
    }

    pub fn edit_map(&mut self, map: u64) {
        self.acquired.retain(|&(other, _)| other != map);
        self.unreleased.push(map);
    }

    pub fn release_maps(&mut self) {
        self.unreleased.clear();
    }

    pub fn acquire_map(&mut self, map: u64, block: usize) {
        if !self.unreleased.contains(&map) {
            self.acquired.push((map, block));
        }
    }

    pub fn check_map(&self, map: u64, block: usize) -> Result<(), Fault> {
        Fault::undefined_if(
            !self.acquired.contains(&(map, block)),
            "a tensor map is used with no fence.proxy.tensormap",
        )
    }
}
