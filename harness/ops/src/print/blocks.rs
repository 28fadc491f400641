//! Structured control flow to basic blocks, which MLIR and LLVM IR share.

use super::Spelling;
use crate::{
    Program,
    lang::{Binary, Comparison, DeviceFunction, Expr, I1, I16, I32, ONE_VECTOR, Space, Statement, Type, Value},
    op::{Call, MlirOp, Op, Piece},
};
use nvconform_isa::{DEVICE_FUNCTION, Source};
use std::fmt::Write;

/// The words of one language.
pub trait Syntax {
    fn define(&mut self, value: Value, expr: &Expr);
    /// Defines `value` as `pointer` plus a constant. A load's own offset is always zero by then.
    fn field(&mut self, value: Value, pointer: Value, offset: u32);
    fn store(&mut self, value: Value, pointer: Value, volatile: bool);
    fn label(&mut self, block: usize);
    /// Starts a loop's header, whose `index` is `first` from the block before and `next` from block `latch`.
    fn header(&mut self, block: usize, index: Value, first: Value, next: Value, latch: usize);
    fn jump(&mut self, block: usize, argument: Option<Value>);
    fn branch(&mut self, condition: Value, then: usize, otherwise: usize);
    fn op(&mut self, op: &MlirOp, results: &[Value]);
    fn call(&mut self, call: &Call, results: &[Value]);
    fn inline_ptx(&mut self, text: &str, constraints: &str, inputs: &[Value], result: Option<Value>);
    /// A call that may not be inlined. It is the call that says so and not the function, since the serializer of the
    /// wheel marks every function `alwaysinline`.
    fn call_function(&mut self, name: &str, arguments: &[Value]);
    /// Makes a device function of all that was printed since the last one.
    fn end_function(&mut self, name: &str, parameters: &[Value]);
    /// Makes the kernel of the rest. It takes the records, and these tensor maps by value.
    fn finish(self, maps: &[Value]) -> Source;
}

/// LLVM's name for a cast.
pub fn cast_name(from: Type, to: Type) -> &'static str {
    match (from, to) {
        (Type::Pointer(_), Type::Pointer(_)) => "addrspacecast",
        (Type::Pointer(_), _) => "ptrtoint",
        (_, Type::Pointer(_)) => "inttoptr",
        (Type::Int(from), Type::Int(to)) if from > to => "trunc",
        (Type::Int(_), Type::Int(_)) => "zext",
        _ => "bitcast",
    }
}

pub fn print(program: &Program, spellings: &[Spelling], syntax: impl Syntax) -> Source {
    let (functions, types) = (&program.functions[..], program.types.clone());
    let mut walk = Walk { syntax, spellings: spellings.iter(), functions, types, blocks: 0 };
    for (index, function) in functions.iter().enumerate() {
        walk.body(&function.body);
        walk.syntax.end_function(&function_name(index), &function.parameters);
    }
    walk.body(&program.body);
    walk.syntax.finish(&program.map_parameters)
}

fn function_name(index: usize) -> String {
    format!("{DEVICE_FUNCTION}{index}")
}

struct Walk<'a, S> {
    syntax: S,
    spellings: std::slice::Iter<'a, Spelling<'a>>,
    functions: &'a [DeviceFunction],
    types: Vec<Type>,
    blocks: usize,
}

impl<S: Syntax> Walk<'_, S> {
    fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value { number: self.types.len() - 1, ty }
    }

    fn new_blocks<const N: usize>(&mut self) -> [usize; N] {
        std::array::from_fn(|_| {
            self.blocks += 1;
            self.blocks
        })
    }

    fn only_if(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let [then, after] = self.new_blocks();
        self.syntax.branch(condition, then, after);
        self.syntax.label(then);
        body(self);
        self.syntax.jump(after, None);
        self.syntax.label(after);
    }

    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            match *statement {
                Statement::Let(value, Expr::Load(pointer, offset @ 1..)) => {
                    let field = self.fresh(pointer.ty);
                    self.syntax.field(field, pointer, offset);
                    self.syntax.define(value, &Expr::Load(field, 0));
                }
                Statement::Let(value, ref expr) => self.syntax.define(value, expr),
                Statement::Store { value, pointer, volatile } => self.syntax.store(value, pointer, volatile),
                Statement::If(condition, ref body) => self.only_if(condition, |walk| walk.body(body)),
                Statement::Loop { index, start, end, step, ref body } => {
                    let ([header, inside, latch, after], more, next) =
                        (self.new_blocks(), self.fresh(I1), self.fresh(I32));
                    self.syntax.jump(header, Some(start));
                    self.syntax.header(header, index, start, next, latch);
                    self.syntax.define(more, &Expr::Compare(Comparison::Below, index, end));
                    self.syntax.branch(more, inside, after);
                    self.syntax.label(inside);
                    self.body(body);
                    self.syntax.jump(latch, None);
                    self.syntax.label(latch);
                    self.syntax.define(next, &Expr::Binary(Binary::Add, index, step));
                    self.syntax.jump(header, Some(next));
                    self.syntax.label(after);
                }
                Statement::Call(index) => {
                    self.syntax.call_function(&function_name(index), &self.functions[index].parameters)
                }
                Statement::Op(ref op) => match *self.spellings.next().expect("each op has a spelling") {
                    Spelling::Mlir(mlir) => self
                        .boxing(op, mlir.boxed, |walk, swap, results| walk.syntax.op(&mlir.substituted(swap), results)),
                    Spelling::Call(call) => self.boxing(op, call.boxed, |walk, swap, results| {
                        let emit = |walk: &mut Self| walk.syntax.call(&call.substituted(swap), results);
                        if let Some(predicate) = op.predicate { walk.only_if(predicate, emit) } else { emit(walk) }
                    }),
                    Spelling::InlinePtx => self.inline_ptx(op),
                },
            }
        }
    }

    /// Calls `emit` with a vector of one in place of `boxed`, and casts to it before or from it after.
    fn boxing(
        &mut self,
        op: &Op,
        boxed: Option<Value>,
        emit: impl FnOnce(&mut Self, &dyn Fn(Value) -> Value, &[Value]),
    ) {
        let Some(scalar) = boxed else { return emit(self, &|value| value, &op.results) };
        let (vector, is_result) = (self.fresh(ONE_VECTOR), op.results.contains(&scalar));
        let swap = |value| if value == scalar { vector } else { value };
        if !is_result {
            self.syntax.define(vector, &Expr::Cast(scalar));
        }
        emit(self, &swap, &op.results.iter().copied().map(swap).collect::<Vec<_>>());
        if is_result {
            self.syntax.define(scalar, &Expr::Cast(vector));
        }
    }

    /// Scaffolding only, whose operands are scalars and which has at most one result.
    fn inline_ptx(&mut self, op: &Op) {
        let (mut text, mut values) = (String::new(), op.results.clone());
        for piece in op.pieces() {
            match piece {
                Piece::Text(part) => text.push_str(part),
                Piece::Value { number, .. } => {
                    let known = values.iter().position(|value| value.number == number);
                    _ = write!(text, "${}", known.unwrap_or(values.len()));
                    values.extend(known.is_none().then_some(Value { number, ty: self.types[number] }));
                }
            }
        }
        let mut constraints = String::new();
        for (i, value) in values.iter_mut().enumerate() {
            // The reference keeps these pointers in 32 bits, and so does its text.
            if matches!(value.ty, Type::Pointer(Space::Shared | Space::Cluster | Space::Tensor)) {
                let narrow = self.fresh(I32);
                self.syntax.define(narrow, &Expr::Cast(*value));
                *value = narrow;
            }
            let class = match value.ty {
                I16 => 'h',
                I32 => 'r',
                _ => 'l',
            };
            _ = write!(constraints, "{}{class},", if i < op.results.len() { "=" } else { "" });
        }
        constraints.push_str("~{memory}");
        self.syntax.inline_ptx(&text, &constraints, &values[op.results.len()..], op.results.first().copied());
    }
}

/// Joins the items with commas.
pub fn commas<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}
