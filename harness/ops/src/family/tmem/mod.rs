//! `tcgen05.ld`, `tcgen05.st` and `tcgen05.ld-red`.

mod columns;
mod spelling;

pub use columns::{fill_columns, read_columns};

use super::{Definition, Form, alloc::Allocation, names_of};
use crate::{
    Broken,
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    draw::Span,
    lang::{Binary, Comparison, I32, Space, Type},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{
    Element, Feature, Named,
    launch::{Buffer, Role},
    named,
    tmem::{COLUMNS, LoadReduction, Shape},
};

/// Two warps reach two quarters of the lanes.
const THREADS: u32 = 64;

pub const LOAD: Definition = Definition {
    name: "tcgen05.ld",
    axes: || axes(1, vec![Axis::flag("pack")]),
    flaws: || names_of(&Flaw::ALL[..5]),
    pointers: &[("address", &[Space::Tensor])],
    integers: &[],
    form: |choices| Access::read(choices, false),
    data_sets: 2,
};

pub const STORE: Definition = Definition { name: "tcgen05.st", form: |choices| Access::read(choices, true), ..LOAD };

pub const LOAD_REDUCE: Definition = Definition {
    name: "tcgen05.ld-red",
    axes: || {
        axes(
            2,
            vec![
                Axis::new("op", ["min", "max"]),
                Axis::new("type", [Element::U32, Element::S32, Element::F32]),
                Axis::flag("abs"),
                Axis::flag("nan"),
            ],
        )
    },
    flaws: || names_of(Flaw::ALL),
    ..LOAD
};

fn axes(least: u32, own: Vec<Axis>) -> Vec<Axis> {
    let repeats = (least.ilog2()..8).map(|power| 1 << power);
    [vec![Axis::of::<Shape>("shape"), Axis::new::<u32>("x", repeats)], own, vec![Axis::of::<Split>("split").pairwise()]]
        .concat()
}

named! {
    /// The half-split offset of `16x32bx2`.
    enum Split {
        /// The second half starts where the first ends.
        Tight = "tight",
        Gap = "gap",
        Zero = "zero",
        Last = "511",
        Past = "512",
        Negative = "negative",
    }
}

named! {
    enum Flaw {
        StrayOffset = "stray-offset",
        NoOffset = "no-offset",
        LoadedOffset = "loaded-offset",
        OddLength = "odd-length",
        ShortLength = "short-length",
        OtherResult = "other-result",
        Add = "op-add",
        And = "op-and",
        Or = "op-or",
        Xor = "op-xor",
        UnsignedMin = "op-umin",
        UnsignedMax = "op-umax",
        FloatMin = "op-fmin",
        FloatMax = "op-fmax",
        CallTwo = "call-op-2",
        CallNegative = "call-op-negative",
    }
}

#[derive(Clone, Copy)]
struct Access {
    store: bool,
    shape: Shape,
    repeat: u32,
    pack: bool,
    reduction: Option<LoadReduction>,
    split: Split,
    flaw: Option<Flaw>,
    /// Whether a plain load and scalar instructions stand for the reducing load.
    twin: bool,
}

impl Access {
    fn read(choices: Choices, store: bool) -> Option<Box<dyn Form>> {
        let (max, abs, nan) = (choices.text("op") == Some("max"), choices.flag("abs"), choices.flag("nan"));
        let access = Access {
            store,
            shape: choices.get("shape")?,
            repeat: choices.number("x")?,
            pack: choices.flag("pack"),
            reduction: choices.get("type").map(|element| LoadReduction { max, element, abs, nan }),
            split: choices.get("split")?,
            flaw: choices.get("flaw"),
            twin: false,
        };
        let halves = access.shape == Shape::S16x32bx2;
        let fits = match access.flaw {
            Some(Flaw::StrayOffset) => !halves,
            Some(Flaw::NoOffset | Flaw::LoadedOffset) => halves,
            Some(Flaw::OddLength) => access.repeat == 2,
            Some(Flaw::ShortLength) => {
                access.reduction.map_or(access.repeat == 1 && access.shape.registers() > 1, |_| access.repeat == 2)
            }
            _ => true,
        };
        // MLIR's i32 has no sign, so it has no way to get s32 wrong.
        let most = usize::from(access.reduction.is_none_or(|reduction| reduction.element != Element::S32));
        let exists = access.registers() <= 128 && (halves || access.split == Split::Tight);
        (exists && fits && access.faults().count() <= most).then(|| Box::new(access) as _)
    }

    fn faults(&self) -> impl Iterator<Item = Broken> {
        let flaw = self.flaw.map(|flaw| match flaw {
            Flaw::StrayOffset => Broken::in_mlir("an offset on a shape without one"),
            Flaw::NoOffset => Broken::in_mlir("no offset on 16x32bx2"),
            Flaw::LoadedOffset => Broken::in_mlir("an offset that is no constant"),
            Flaw::OddLength | Flaw::ShortLength => Broken::in_mlir("a number of registers that its shape lacks"),
            Flaw::OtherResult => Broken::in_mlir("a result of another type than its data"),
            Flaw::Add | Flaw::And | Flaw::Or | Flaw::Xor => Broken::in_mlir("a reduction other than min and max"),
            Flaw::CallTwo | Flaw::CallNegative => Broken::in_llvm("a reduction outside 0 and 1"),
            _ => Broken::in_mlir("a typed spelling of min or max").tolerable(),
        });
        let shape = self.reduction.filter(|_| !matches!(self.shape, Shape::S32x32b | Shape::S16x32bx2));
        let flags =
            self.reduction.filter(|reduction| !reduction.element.is_float() && (reduction.abs || reduction.nan));
        [
            flaw,
            shape.map(|_| Broken::in_mlir("a shape that ld.red lacks")),
            flags.map(|_| Broken::in_mlir("abs or NaN on integers")),
        ]
        .into_iter()
        .flatten()
    }

    fn registers(&self) -> u32 {
        self.shape.registers() * self.repeat
    }

    /// The columns of the access, or of each half.
    fn width(&self) -> i64 {
        i64::from(self.shape.columns() * self.repeat) << u32::from(self.pack)
    }

    fn split(&self) -> Option<i64> {
        (self.shape == Shape::S16x32bx2).then(|| match self.split {
            Split::Tight => self.width(),
            Split::Gap => self.width() + 6,
            Split::Zero => 0,
            Split::Last => 511,
            Split::Past => 512,
            Split::Negative => -1,
        })
    }

    /// The columns from the first that is touched to the last.
    fn span(&self) -> i64 {
        self.width() + self.split().unwrap_or(0)
    }

    /// The bytes that each thread has in the buffer of registers: its data, then room for a reduction's result.
    fn pitch(&self) -> i64 {
        i64::from(4 * self.registers().max(4) + 16)
    }
}

impl Form for Access {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        match (self.store, self.reduction) {
            (true, _) => (Some("nvvm.tcgen05.st"), "llvm.nvvm.tcgen05.st"),
            (_, None) => (Some("nvvm.tcgen05.ld"), "llvm.nvvm.tcgen05.ld"),
            (_, Some(_)) => (Some("nvvm.tcgen05.ld.red"), "llvm.nvvm.tcgen05.ld.red"),
        }
    }

    fn rules(&self) -> Rules {
        let needs = [(true, Feature::Tcgen05), (self.reduction.is_some() && !self.twin, Feature::Tcgen05Reduce)];
        let halves_overlap = self.split().is_some_and(|split| split < if self.store { self.width() } else { 0 });
        Rules {
            cannot_run: halves_overlap || self.span() > COLUMNS.into(),
            ..Rules::needing(&needs, &[]).broken(self.faults().next())
        }
    }

    fn shape(&self) -> (u32, u32) {
        (THREADS, 1)
    }

    fn build(&self, b: &mut Builder) {
        let (slot, columns, first_warp) =
            (b.shared(), b.setting("columns", I32), b.compare(Comparison::Below, b.thread, 32));
        b.only_if(first_warp, |b| b.scaffold(Allocation::PLAIN.alloc(slot, columns)));
        columns::barrier(b);
        let base = b.load(I32, slot);
        fill_columns(b, base);

        // The lanes of the warp's own quarter, as the ISA asks, though hardware ignores those bits.
        let (quarter, offset) = (b.by_constant(Binary::And, b.thread, !31), b.setting("offset", I32));
        let lane = b.by_constant(Binary::Shl, quarter, 16);
        let address = [lane, offset].into_iter().fold(base, |sum, term| b.binary(Binary::Add, sum, term));
        let (address, registers) = (b.in_space(address, Space::Tensor), b.global("registers", Space::Global));
        let own = b.by_constant(Binary::Mul, b.thread, self.pitch());
        let (address, registers) = (b.operand("address", address), b.offset(registers, own));
        let length = match self.flaw {
            Some(Flaw::OddLength) => 3 * self.shape.registers(),
            Some(Flaw::ShortLength) => self.registers() / 2,
            _ => self.registers(),
        };
        let ty = Type::registers(length, self.reduction.is_some_and(|reduction| reduction.element.is_float()));
        let issue = |b: &mut Builder| {
            let data = if self.store { b.load(ty, registers) } else { b.fresh(ty) };
            let op = self.op(b, address, data);
            let results = op.results.clone();
            b.subject(op);
            for (result, offset) in results.into_iter().zip([0, self.pitch() - 16]) {
                let pointer = b.offset_by(registers, offset);
                b.store(result, pointer);
            }
        };
        b.exercise(Beside::default(), issue, |b| columns::wait(b, self.store));

        if self.store {
            read_columns(b, base);
        }
        columns::barrier(b);
        let base = b.in_space(base, Space::Tensor);
        b.only_if(first_warp, |b| b.scaffold(Allocation::PLAIN.dealloc(base, columns)));
    }

    fn data(&self, s: &mut Setup) {
        let step = 1 + i64::from(self.pack);
        let column = s.draw.number("column", Span::multiples(step, 0..=(i64::from(COLUMNS) - self.span()).min(6)));
        let lane = if self.shape == Shape::S32x32b { 0 } else { s.draw.number("lane", Span::multiples(16, 0..=16)) };
        let end = (column + self.span() + 1).min(COLUMNS.into());
        s.set("offset", lane << 16 | column);
        s.set("first", (column - 1).max(0));
        s.set("end", end);
        s.set("columns", (end as u32).next_power_of_two().max(32));
        let slot = s.operand("shared", Span::multiples(16, 0..=64));
        s.reserve(slot as u32 + 16);

        let fill = s.fill(self.reduction.map_or(Element::U32, |reduction| reduction.element));
        let bytes = 4 * THREADS * (end - (column - 1).max(0)) as u32;
        let cells = s.buffer(Buffer::dense(Role::Staging, bytes.into(), fill));
        let registers = s.buffer(Buffer::dense(Role::Tensor, u64::from(THREADS) * self.pitch() as u64, fill));
        s.point("cells", cells);
        s.point("registers", registers);
        if self.store {
            s.output(bytes, &[]);
        }
    }

    fn twin(&self) -> Option<Box<dyn Form>> {
        self.reduction.map(|_| Box::new(Access { twin: true, ..*self }) as _)
    }
}
