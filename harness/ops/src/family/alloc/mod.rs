//! `tcgen05.alloc`: allocating and freeing tensor memory, and giving up the right to allocate.

use super::{
    Definition, Form,
    tmem::{fill_columns, read_columns},
};
use crate::{
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    lang::{I32, Space, Value},
    op::{Call, MlirOp, Op, when},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{
    Element, Feature,
    launch::{Buffer, Role},
    named,
};

pub const ALLOC: Definition = Definition {
    name: "tcgen05.alloc",
    axes: || {
        vec![
            Axis::of::<Step>("op"),
            Axis::new("group", 1..=2),
            Axis::flag("exclusive"),
            Axis::new("space", [Space::Shared, Space::Generic]),
        ]
    },
    flaws: Vec::new,
    pointers: &[("slot", &[Space::Shared, Space::Generic]), ("address", &[Space::Tensor])],
    integers: &["columns"],
    form: Allocation::read,
    data_sets: 4,
};

named! {
    enum Step {
        Alloc = "alloc",
        Dealloc = "dealloc",
        Relinquish = "relinquish",
    }
}

#[derive(Clone, Copy)]
pub struct Allocation {
    tested: Step,
    group: u32,
    exclusive: bool,
    space: Space,
}

impl Allocation {
    pub const PLAIN: Allocation = Allocation { tested: Step::Alloc, group: 1, exclusive: false, space: Space::Shared };

    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let (tested, space, exclusive) = (choices.get("op")?, choices.get("space")?, choices.flag("exclusive"));
        let exists = (tested == Step::Alloc || space == Space::Shared) && !(tested == Step::Relinquish && exclusive);
        let allocation = Allocation { tested, group: choices.number("group")?, exclusive, space };
        exists.then(|| Box::new(allocation) as _)
    }

    /// The op with each spelling of its group.
    fn spelled(&self, op: Op, name: &'static str, operands: &[Value]) -> Op {
        ["cta_group", "tcgen05_group"].into_iter().fold(op, |op, kind| {
            let mlir =
                MlirOp::new(name, operands.iter().copied()).with(format!("group = #nvvm.{kind}<cta_{}>", self.group));
            op.mlir(mlir.with_if(self.exclusive, "isExclusive = true"))
        })
    }

    fn opcode(&self, verb: &str) -> String {
        format!("tcgen05.{verb}{}.cta_group::{}.sync.aligned", when(self.exclusive, ".exclusive"), self.group)
    }

    pub fn alloc(&self, slot: Value, columns: Value) -> Op {
        let (shared, group) = (self.space == Space::Shared, self.group);
        let op = Op::new(format!("{}{}.b32 [{slot}], {columns};", self.opcode("alloc"), when(shared, ".shared::cta")));
        self.spelled(op, "nvvm.tcgen05.alloc", &[slot, columns])
            .call(
                Call::new(format!("tcgen05.alloc.cg{group}.p{}", self.space.number()), [slot, columns])
                    .flag(self.exclusive),
            )
            .call_if(
                !self.exclusive,
                Call::new(format!("tcgen05.alloc{}.cg{group}", when(shared, ".shared")), [slot, columns]),
            )
    }

    pub fn dealloc(&self, address: Value, columns: Value) -> Op {
        let call = Call::new(format!("tcgen05.dealloc.cg{}", self.group), [address, columns]);
        let op = Op::new(format!("{}.b32 {address}, {columns};", self.opcode("dealloc")));
        self.spelled(op, "nvvm.tcgen05.dealloc", &[address, columns])
            .call(call.clone().flag(self.exclusive))
            .call_if(!self.exclusive, call)
    }

    fn relinquish(&self) -> Op {
        let plain = Allocation { exclusive: false, ..*self };
        let op = Op::new(format!("{};", plain.opcode("relinquish_alloc_permit")));
        plain
            .spelled(op, "nvvm.tcgen05.relinquish_alloc_permit", &[])
            .call(Call::new(format!("tcgen05.relinq.alloc.permit.cg{}", self.group), []))
    }

    /// Allocates, proves that the last column is there, and frees.
    fn cycle(&self, b: &mut Builder) {
        let (slot, columns) = (b.shared(), b.integer("columns", I32, 64, |_| false));
        let operand = b.in_space(slot, self.space);
        let operand = b.operand("slot", operand);
        b.emit(self.tested == Step::Alloc, self.alloc(operand, columns));
        b.synchronise();
        let address = b.load(I32, slot);
        // The instructions that touch tensor memory have no group, so they serve both.
        fill_columns(b, address);
        read_columns(b, address);
        b.synchronise();
        let address = b.in_space(address, Space::Tensor);
        let address = b.operand("address", address);
        b.emit(self.tested == Step::Dealloc, self.dealloc(address, columns));
    }
}

impl Form for Allocation {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        match self.tested {
            Step::Alloc => (Some("nvvm.tcgen05.alloc"), "llvm.nvvm.tcgen05.alloc"),
            Step::Dealloc => (Some("nvvm.tcgen05.dealloc"), "llvm.nvvm.tcgen05.dealloc"),
            Step::Relinquish => (Some("nvvm.tcgen05.relinquish_alloc_permit"), "llvm.nvvm.tcgen05.relinq.alloc.permit"),
        }
    }

    fn rules(&self) -> Rules {
        Rules::needing(&[(true, Feature::Tcgen05), (self.exclusive, Feature::Tcgen05Exclusive)], &[])
    }

    fn has_operand(&self, name: &str) -> bool {
        matches!((self.tested, name), (Step::Alloc, "slot" | "columns") | (Step::Dealloc, "address" | "columns"))
    }

    fn shape(&self) -> (u32, u32) {
        (32, self.group)
    }

    fn build(&self, b: &mut Builder) {
        if self.tested == Step::Relinquish {
            self.cycle(b);
            b.exercise(Beside::default(), |b| b.subject(self.relinquish()), |_| {});
        } else {
            b.exercise(Beside::default(), |b| self.cycle(b), |b| b.scaffold(self.relinquish()));
        }
    }

    fn data(&self, s: &mut Setup) {
        let columns = s.draw.pinned("columns").unwrap_or_else(|| match self.exclusive {
            true => 32 * s.draw.number("thirty-twos", 1..=16),
            false => 32 << s.draw.number("doublings", 0..=4),
        });
        s.set("columns", columns);
        let slot = s.operand("shared", crate::draw::Span::multiples(16, 0..=64));
        s.reserve(slot as u32 + 16);
        s.set("first", columns - 1);
        s.set("end", columns);
        let fill = s.fill(Element::U32);
        let cells = s.buffer(Buffer::dense(Role::Staging, 128 * u64::from(self.group), fill));
        s.point("cells", cells);
        s.output(128, &[]);
    }
}
