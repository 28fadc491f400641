//! Moving whole columns between global and tensor memory, and the waits and fences that go with it.

use super::Access;
use crate::{
    builder::Builder,
    lang::{Binary, I32, Space, Type, Value},
    op::{Call, MlirOp, Op},
};

pub fn wait(b: &mut Builder, store: bool) {
    let (short, long) = if store { ("st", "store") } else { ("ld", "load") };
    let mlir = MlirOp::new("nvvm.tcgen05.wait", []).with(format!("kind = #nvvm.tcgen05_wait<{long}>"));
    b.scaffold(
        Op::new(format!("tcgen05.wait::{short}.sync.aligned;"))
            .mlir(mlir)
            .call(Call::new(format!("tcgen05.wait.{short}"), [])),
    );
}

/// A barrier that orders tensor-memory instructions too.
pub fn barrier(b: &mut Builder) {
    let fence = |b: &mut Builder, side: &str| {
        let mlir = MlirOp::new("nvvm.tcgen05.fence", []).with(format!("kind = #nvvm.tcgen05_fence<{side}>"));
        b.scaffold(
            Op::new(format!("tcgen05.fence::{side}_thread_sync;"))
                .mlir(mlir)
                .call(Call::new(format!("tcgen05.fence.{side}.thread.sync"), [])),
        );
    };
    fence(b, "before");
    b.synchronise();
    fence(b, "after");
}

/// Calls `body` for the columns from `first` to `end` of the allocation at `base`, with the thread's word of `buffer`.
fn each_column(b: &mut Builder, base: Value, buffer: &'static str, body: impl FnOnce(&mut Builder, Value, Value)) {
    let (first, end, one, buffer) = (
        b.setting("first", I32),
        b.setting("end", I32),
        b.constant(I32, 1),
        b.setting(buffer, Type::Pointer(Space::Global)),
    );
    let (quarter, own) = (b.by_constant(Binary::And, b.thread, !31), b.thread_in_cluster());
    let (lane, before) = (b.by_constant(Binary::Shl, quarter, 16), b.by_constant(Binary::Mul, first, -1));
    let base = b.binary(Binary::Add, base, lane);
    b.repeat(first, end, one, |b, column| {
        let (address, index) = (b.binary(Binary::Add, base, column), b.binary(Binary::Add, column, before));
        let row = b.by_constant(Binary::Mul, index, b.threads_in_cluster().into());
        let word = b.binary(Binary::Add, row, own);
        let offset = b.by_constant(Binary::Shl, word, 2);
        let (address, pointer) = (b.in_space(address, Space::Tensor), b.offset(buffer, offset));
        body(b, address, pointer);
    });
}

/// Gives every cell of the columns a known value, from `cells`.
pub fn fill_columns(b: &mut Builder, base: Value) {
    each_column(b, base, "cells", |b, address, pointer| {
        let value = b.load(I32, pointer);
        let op = Access::column(true).op(b, address, value);
        b.scaffold(op);
    });
    wait(b, true);
}

/// Copies the columns to `output`.
pub fn read_columns(b: &mut Builder, base: Value) {
    each_column(b, base, "output", |b, address, pointer| {
        let value = b.fresh(I32);
        let op = Access::column(false).op(b, address, value);
        b.scaffold(op);
        wait(b, false);
        b.store(value, pointer);
    });
}
