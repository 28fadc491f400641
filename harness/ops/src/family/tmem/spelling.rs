//! Tensor-memory loads and stores in the three languages.

use super::{Access, Flaw};
use crate::{
    builder::Builder,
    lang::{I64, Type, Value},
    op::{Call, MlirOp, Op, when},
};
use nvconform_isa::{
    Element, Named,
    tmem::{LoadReduction, Shape},
};

impl Access {
    /// A plain access of one column.
    pub(super) fn column(store: bool) -> Access {
        Access {
            store,
            shape: Shape::S32x32b,
            repeat: 1,
            pack: false,
            reduction: None,
            split: super::Split::Tight,
            flaw: None,
            twin: false,
        }
    }

    /// `data` is the value to store, or a fresh one to load into.
    pub(super) fn op(&self, b: &mut Builder, address: Value, data: Value) -> Op {
        let offset = match self.flaw {
            Some(Flaw::StrayOffset) => Some(b.constant(I64, 2)),
            Some(Flaw::NoOffset) => None,
            Some(Flaw::LoadedOffset) => Some(b.setting("split", I64)),
            _ => self.split().map(|split| b.constant(I64, split)),
        };
        let (shape, repeat, split) =
            (self.shape, self.repeat, self.split().map_or(String::new(), |split| format!(", {split}")));
        let registers = if matches!(data.ty, Type::Vector { .. }) { data.to_string() } else { format!("{{{data}}}") };
        let mlir = |name, operands: &[Value]| {
            MlirOp::new(name, operands.iter().copied().chain(offset))
                .with(format!("shape = #nvvm.tcgen05_ldst_shape<shape_{shape}>"))
        };
        let call = |verb: &str, suffix: &str| {
            let call = Call::new(format!("tcgen05.{verb}.{shape}.x{repeat}{suffix}"), [address]);
            self.split().into_iter().fold(call, |call, split| call.immediate(I64, split))
        };
        // Newer versions have a single register as a vector of one.
        let spelled = |op: Op, mlir: MlirOp, call: Call| {
            let boxed = Call { boxed: Some(data), ..call.clone() };
            let newer = MlirOp { boxed: Some(data), requires: Some(vec![boxed.clone()]), ..mlir.clone() };
            op.mlir_if(self.registers() == 1, newer).mlir(mlir).call_if(self.registers() == 1, boxed).call(call)
        };
        if self.store {
            let op = Op::new(format!(
                "tcgen05.st.sync.aligned.{shape}.x{repeat}{}.b32 [{address}]{split}, {registers};",
                when(self.pack, ".unpack::16b")
            ));
            return spelled(
                op,
                mlir("nvvm.tcgen05.st", &[address, data]).with_if(self.pack, "unpack"),
                call("st", "").values([data]).flag(self.pack),
            );
        }
        let plain = format!(
            "tcgen05.ld.sync.aligned.{shape}.x{repeat}{}.b32 {registers}, [{address}]{split};",
            when(self.pack, ".pack::16b")
        );
        let Some(reduction @ LoadReduction { max, element, abs, nan }) = self.reduction else {
            return spelled(
                Op::new(plain).returning([data]),
                mlir("nvvm.tcgen05.ld", &[address]).with_if(self.pack, "pack"),
                call("ld", "").flag(self.pack),
            );
        };

        let float = element.is_float();
        let result = b.fresh(Type::registers(1, float != (self.flaw == Some(Flaw::OtherResult))));
        if self.twin {
            return Op::new(plain + &scalar_fold(reduction, data, repeat, result)).returning([data, result]);
        }
        let operator = if max { "max" } else { "min" };
        let qualifiers = format!("{shape}.x{repeat}.{operator}{}{}.{element}", when(abs, ".abs"), when(nan, ".NaN"));
        let kind = self.flaw.and_then(|flaw| flaw.name().strip_prefix("op-")).unwrap_or(operator);
        let mlir = mlir("nvvm.tcgen05.ld.red", &[address])
            .with(format!("op = #nvvm.reduction_kind<{kind}>"))
            .with_if(abs, "abs")
            .with_if(nan, "nan");
        let call = call("ld.red", if float { ".f32" } else { ".i32" }).number(match self.flaw {
            Some(Flaw::CallTwo) => 2,
            Some(Flaw::CallNegative) => -1,
            _ => max.into(),
        });
        // LLVM reads its i32 as unsigned, and has no spelling for s32.
        Op::new(format!("tcgen05.ld.red.sync.aligned.{qualifiers} {registers}, {result}, [{address}]{split};"))
            .mlir_if(element != Element::S32, mlir)
            .call_if(element != Element::S32, if float { call.flag(abs).flag(nan) } else { call })
            .returning([data, result])
    }
}

/// The reduction of the loaded registers, by scalar instructions.
fn scalar_fold(
    LoadReduction { max, element, abs, nan }: LoadReduction,
    data: Value,
    count: u32,
    result: Value,
) -> String {
    let take = if abs { "abs.f32" } else { "mov.b32" };
    let step = |i| {
        format!(
            "\n\t{take} next, {data}.{i}; {}{}.{element} {result}, {result}, next;",
            if max { "max" } else { "min" },
            when(nan, ".NaN")
        )
    };
    format!("\n\t{{ .reg .b32 next; {take} {result}, {data}.0;{} }}", (1..count).map(step).collect::<String>())
}
