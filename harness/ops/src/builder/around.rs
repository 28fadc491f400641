//! The code that the dimension `around` puts about the op under test.

use super::Builder;
use crate::{
    Around,
    lang::{Binary, Comparison, Expr, I1, I32, Space, Type, Value},
};

/// Words that the op reads and writes, for [`Around::Neighbours`] to touch too.
#[derive(Clone, Copy, Default)]
pub struct Beside {
    pub source: Option<Value>,
    pub destination: Option<Value>,
}

impl Builder {
    /// Runs `issue`, which holds the op under test, in the kernel's surroundings, and then `complete`.
    pub fn exercise(&mut self, beside: Beside, issue: impl Fn(&mut Builder), complete: impl FnOnce(&mut Builder)) {
        match self.style.around {
            Around::Bare | Around::Plain => issue(self),
            Around::Twice => (0..2).for_each(|_| issue(self)),
            Around::Loop => {
                let (start, end, step) = (self.constant(I32, 0), self.setting("trips", I32), self.constant(I32, 1));
                self.repeat(start, end, step, |b, _| issue(b));
            }
            Around::Divergent => {
                let (scratch, cut) = (self.scratch(), self.setting("cut", I32));
                let condition = self.define(I1, Expr::Compare(Comparison::Below, self.thread, cut));
                self.only_if(condition, |b| b.store_as(b.thread, scratch, true));
                issue(self);
                self.only_if(condition, |b| b.store_as(cut, scratch, true));
            }
            Around::Neighbours => return self.among_neighbours(beside, issue, complete),
        }
        complete(self);
    }

    /// The first store is dead unless the op reads it, and the second load equals the first unless the op writes.
    fn among_neighbours(&mut self, beside: Beside, issue: impl Fn(&mut Builder), complete: impl FnOnce(&mut Builder)) {
        let touch = |b: &mut Builder, round: i64| {
            if let Some(destination) = beside.destination {
                let (seen, scratch) = (b.load(I32, destination), b.scratch());
                let scratch = b.offset_by(scratch, 4 * round);
                b.store(seen, scratch);
            }
            if let Some(source) = beside.source {
                let value = b.constant(I32, 0x3C00_3C01 + round);
                b.store(value, source);
            }
        };
        touch(self, 0);
        if beside.source.is_some() {
            self.proxy_fence();
        }
        issue(self);
        complete(self);
        touch(self, 1);
    }

    /// Eight bytes of global memory that belong to this thread.
    fn scratch(&mut self) -> Value {
        let index = self.thread_in_cluster();
        let (offset, scratch) =
            (self.by_constant(Binary::Shl, index, 3), self.setting("scratch", Type::Pointer(Space::Global)));
        self.offset(scratch, offset)
    }
}
