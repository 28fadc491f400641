//! Moves the op under test into a device function, as LLVM's own tests have it.
//!
//! There the compiler knows nothing of where a pointer comes from, and operands arrive by the calling convention. The
//! kernel does the same as before, so the reference stays as it is.

use crate::{
    Program,
    lang::{DeviceFunction, Expr, Statement, Type, Value},
    op::Op,
};
use rustc_hash::FxHashMap;

impl Program {
    /// With each op under test in a device function. None of them may have results.
    pub fn outlined(mut self) -> Program {
        let mut outliner = Outliner { types: &self.types, constants: FxHashMap::default(), functions: Vec::new() };
        outliner.body(&mut self.body);
        self.functions = outliner.functions.into_iter().map(|(_, function)| function).collect();
        self
    }
}

struct Outliner<'a> {
    types: &'a [Type],
    /// By value number.
    constants: FxHashMap<usize, i64>,
    /// Each with the text of its op, so that an op that stands twice is one function with two calls.
    functions: Vec<(String, DeviceFunction)>,
}

impl Outliner<'_> {
    fn body(&mut self, body: &mut [Statement]) {
        for statement in body {
            match statement {
                Statement::Let(value, Expr::Constant(constant)) => _ = self.constants.insert(value.number, *constant),
                Statement::If(_, body) | Statement::Loop { body, .. } => self.body(body),
                Statement::Op(op) if op.subject => *statement = Statement::Call(self.function_for(op)),
                _ => {}
            }
        }
    }

    fn function_for(&mut self, op: &Op) -> usize {
        assert!(op.results.is_empty(), "a device function returns nothing");
        if let Some(index) = self.functions.iter().position(|(text, _)| *text == op.ptx) {
            return index;
        }
        let mut function = DeviceFunction { parameters: Vec::new(), body: Vec::new() };
        for number in op.inputs().collect::<std::collections::BTreeSet<_>>() {
            let value = Value { number, ty: self.types[number] };
            // A constant goes with the op, or it would not reach it as one.
            match self.constants.get(&number) {
                Some(&constant) => function.body.push(Statement::Let(value, Expr::Constant(constant))),
                None => function.parameters.push(value),
            }
        }
        function.body.push(Statement::Op(Box::new(op.clone())));
        self.functions.push((op.ptx.clone(), function));
        self.functions.len() - 1
    }
}
