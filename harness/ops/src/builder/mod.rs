//! Builds a kernel's code, and applies the common dimensions to it.

mod around;
mod maps;

pub use around::Beside;

use crate::{
    Around, Interface, Operands, Program,
    dimension::{Pointers, Predicate, Style},
    draw::Name,
    family::Form,
    lang::{Binary, Comparison, Expr, I1, I32, I64, Space, Statement, Type, Value, prune},
    op::Op,
};
use nvconform_isa::launch::{RECORD_BYTES, SLOTS};

pub struct Builder {
    style: Style,
    types: Vec<Type>,
    body: Vec<Statement>,
    interface: Interface,
    record: Value,
    map_parameters: Vec<Value>,
    pub arena: Value,
    pub thread: Value,
    /// The block's number in its cluster.
    pub rank: Value,
}

impl Builder {
    pub fn build(form: &dyn Form, style: Style) -> Program {
        let (threads, blocks) = form.shape();
        let repeats = if matches!(style.around, Around::Twice | Around::Loop) { 2 } else { 1 };
        let interface = Interface { threads, blocks, repeats, ..Interface::default() };
        let none = Value { number: 0, ty: I32 };
        let mut b = Builder {
            style,
            types: vec![],
            body: vec![],
            interface,
            record: none,
            map_parameters: Vec::new(),
            arena: none,
            thread: none,
            rank: none,
        };
        b.record = b.define(Type::Pointer(Space::Global), Expr::Records);
        b.arena = b.define(Type::Pointer(Space::Shared), Expr::Arena);
        b.thread = b.define(I32, Expr::Special("tid.x"));
        let block = b.define(I32, Expr::Special("ctaid.x"));
        b.rank = if blocks == 1 { b.constant(I32, 0) } else { b.by_constant(Binary::And, block, (blocks - 1).into()) };
        if !b.is_bare() {
            let cluster = b.by_constant(Binary::Shr, block, blocks.ilog2().into());
            let offset = b.by_constant(Binary::Shl, cluster, RECORD_BYTES.ilog2().into());
            b.record = b.offset(b.record, offset);
        }
        form.build(&mut b);
        prune(&mut b.body, &mut vec![false; b.types.len()]);
        let Builder { body, map_parameters, types, interface, .. } = b;
        Program { body, map_parameters, functions: Vec::new(), types, interface, annotation: form.annotation() }
    }

    fn is_bare(&self) -> bool {
        self.style.around == Around::Bare
    }

    /// A value that an op will define.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value { number: self.types.len() - 1, ty }
    }

    fn define(&mut self, ty: Type, expr: Expr) -> Value {
        let value = self.fresh(ty);
        self.body.push(Statement::Let(value, expr));
        value
    }

    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        self.define(ty, Expr::Constant(value))
    }

    pub fn binary(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        self.define(a.ty, Expr::Binary(operator, a, b))
    }

    pub fn by_constant(&mut self, operator: Binary, a: Value, b: i64) -> Value {
        if b == 0 && matches!(operator, Binary::Add | Binary::Shl | Binary::Shr) {
            return a;
        }
        let b = self.constant(a.ty, b);
        self.binary(operator, a, b)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: i64) -> Value {
        let b = self.constant(a.ty, b);
        self.define(I1, Expr::Compare(comparison, a, b))
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.define(pointer.ty, Expr::Offset(pointer, bytes))
    }

    pub fn offset_by(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(I32, bytes);
        self.offset(pointer, bytes)
    }

    pub fn cast(&mut self, value: Value, ty: Type) -> Value {
        if value.ty == ty { value } else { self.define(ty, Expr::Cast(value)) }
    }

    pub fn in_space(&mut self, pointer: Value, space: Space) -> Value {
        self.cast(pointer, Type::Pointer(space))
    }

    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        self.define(ty, Expr::Load(pointer, 0))
    }

    pub fn store(&mut self, value: Value, pointer: Value) {
        self.store_as(value, pointer, false);
    }

    fn store_as(&mut self, value: Value, pointer: Value, volatile: bool) {
        if !self.is_bare() {
            self.body.push(Statement::Store { value, pointer, volatile });
        }
    }

    fn nested(&mut self, body: impl FnOnce(&mut Builder), wrap: impl FnOnce(Vec<Statement>) -> Statement) {
        if self.is_bare() {
            return body(self);
        }
        let outer = std::mem::take(&mut self.body);
        body(self);
        let inner = std::mem::replace(&mut self.body, outer);
        self.body.push(wrap(inner));
    }

    pub fn only_if(&mut self, condition: Value, body: impl FnOnce(&mut Builder)) {
        self.nested(body, |body| Statement::If(condition, body));
    }

    pub fn repeat(&mut self, start: Value, end: Value, step: Value, body: impl FnOnce(&mut Builder, Value)) {
        let index = if self.is_bare() { start } else { self.fresh(I32) };
        self.nested(|b| body(b, index), |body| Statement::Loop { index, start, end, step, body });
    }

    /// Loads a slot of the record that holds the value less `bias`.
    fn slot(&mut self, name: Name, ty: Type, bias: i64) -> Value {
        let slots = &mut self.interface.slots;
        let index = slots.iter().position(|(own, _)| *own == name).unwrap_or_else(|| {
            slots.push((name, bias));
            slots.len() - 1
        });
        assert!(index < SLOTS && slots[index].1 == bias, "a record has too few slots, or one has two meanings");
        self.define(ty, Expr::Load(self.record, 8 * index as u32))
    }

    /// A value that the data sets, whatever the dimensions say.
    pub fn setting(&mut self, name: impl Into<Name>, ty: Type) -> Value {
        self.slot(name.into(), ty, 0)
    }

    /// An integer operand of the op. As a constant it is `sample`, or the edge value if that is `legal`.
    pub fn integer(&mut self, name: impl Into<Name>, ty: Type, sample: i64, legal: impl Fn(i64) -> bool) -> Value {
        let name = name.into();
        let Type::Int(bits) = ty else { unreachable!("an integer operand has an integer type") };
        if self.is_retyped(&name.stem) {
            return self.setting(name, if ty == I32 { I64 } else { I32 });
        }
        let edge = |value: i64| if legal(value) { value } else { sample };
        let value = match self.style.operands {
            Operands::Loaded => return self.setting(name, ty),
            Operands::Computed => {
                let bias = 3 + sample % 1000 + name.stem.len() as i64;
                let loaded = self.slot(name, ty, bias);
                return self.by_constant(Binary::Add, loaded, bias);
            }
            Operands::Constant => sample,
            Operands::Zero => edge(0),
            Operands::MinusOne => edge(-1),
            Operands::SignBit => edge(-1 << (bits - 1)),
            Operands::Forbidden => -1,
        };
        self.interface.pins.push((name, value));
        self.constant(ty, value)
    }

    pub fn predicate(&mut self, predicate: Predicate) -> Option<Value> {
        match predicate {
            Predicate::None => None,
            Predicate::True | Predicate::False => Some(self.constant(I1, (predicate == Predicate::True).into())),
            Predicate::Loaded => {
                let loaded = self.setting("predicate", I32);
                Some(self.compare(Comparison::NotEqual, loaded, 0))
            }
        }
    }

    /// The pointer operand `name`: `pointer`, unless the kernel's flaw puts it in another space.
    pub fn operand(&mut self, name: &'static str, pointer: Value) -> Value {
        match self.style.retyping {
            Some(retyping) if retyping.operand == name => {
                let address = self.setting("elsewhere", I64);
                self.cast(address, retyping.space.map_or(I64, Type::Pointer))
            }
            _ => pointer,
        }
    }

    /// A pointer into global memory, in the global or the generic space.
    pub fn global(&mut self, name: impl Into<Name>, space: Space) -> Value {
        let other = if space == Space::Global { Space::Generic } else { Space::Global };
        let bias = if self.style.pointers == Pointers::Offset { 128 } else { 0 };
        let loaded = self.slot(
            name.into(),
            Type::Pointer(if self.style.pointers == Pointers::Cast { other } else { space }),
            bias,
        );
        let moved = self.offset_by(loaded, bias);
        self.in_space(moved, space)
    }

    /// The op's pointer into the arena, at the offset `shared`.
    pub fn shared(&mut self) -> Value {
        let bias = match self.style.pointers {
            Pointers::Variable => {
                self.interface.pins.push(("shared".into(), 0));
                return self.arena;
            }
            Pointers::Offset => 128,
            _ => 0,
        };
        let base =
            if self.style.pointers == Pointers::Cast { self.in_space(self.arena, Space::Generic) } else { self.arena };
        let offset = self.slot("shared".into(), I32, bias);
        let pointer = self.offset(base, offset);
        let pointer = self.offset_by(pointer, bias);
        self.in_space(pointer, Space::Shared)
    }

    fn skip(&mut self, op: Op) {
        self.body.extend(op.results.into_iter().map(|result| Statement::Let(result, Expr::Load(self.record, 0))));
    }

    /// An op that the kernel needs in order to run.
    pub fn scaffold(&mut self, op: Op) {
        if self.is_bare() { self.skip(op) } else { self.body.push(Statement::Op(Box::new(op))) }
    }

    /// The op under test.
    pub fn subject(&mut self, op: Op) {
        if self.style.control {
            return self.skip(op);
        }
        // Even a bare kernel must use the results.
        let uses = op.results.iter().filter(|_| self.is_bare());
        let uses: Vec<_> =
            uses.map(|&value| Statement::Store { value, pointer: self.record, volatile: true }).collect();
        self.body.push(Statement::Op(Box::new(Op { subject: true, ..op })));
        self.body.extend(uses);
    }

    /// The op under test if `tested`, and scaffolding otherwise.
    pub fn emit(&mut self, tested: bool, op: Op) {
        if tested { self.subject(op) } else { self.scaffold(op) }
    }

    pub fn thread_in_cluster(&mut self) -> Value {
        if self.blocks() == 1 {
            return self.thread;
        }
        let first = self.by_constant(Binary::Mul, self.rank, self.interface.threads.into());
        self.binary(Binary::Add, first, self.thread)
    }

    pub fn threads_in_cluster(&self) -> u32 {
        self.interface.threads * self.blocks()
    }

    /// Whether the kernel's flaw is this operand's type.
    pub fn is_retyped(&self, operand: &str) -> bool {
        self.style.retyping.is_some_and(|retyping| retyping.operand == operand)
    }

    /// Builds operands of scaffolding, to which the `operands` dimension does not apply.
    pub fn with_loaded_operands<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let style = self.style;
        self.style = Style { operands: Operands::Loaded, retyping: None, ..style };
        let result = build(self);
        self.style = style;
        result
    }

    pub fn blocks(&self) -> u32 {
        self.interface.blocks
    }
}
