//! The code around an op that families share: staging, barriers, fences and waits.

use crate::{
    builder::Builder,
    lang::{Binary, Comparison, I32, I64, Space, Type, Value},
    op::{Call, MlirOp, Op, when},
};

/// A wait gives up after this many tries of a microsecond each, so that no kernel can hang a GPU.
const WAIT_TRIES: u32 = 1 << 20;

impl Builder {
    /// Runs `body` in thread 0 of each block.
    pub fn leader(&mut self, body: impl FnOnce(&mut Builder)) {
        let first = self.compare(Comparison::Equal, self.thread, 0);
        self.only_if(first, body);
    }

    /// Runs `body` in the first block of the cluster.
    pub fn first_block(&mut self, body: impl FnOnce(&mut Builder)) {
        if self.blocks() == 1 {
            return body(self);
        }
        let first = self.compare(Comparison::Equal, self.rank, 0);
        self.only_if(first, body);
    }

    /// Calls `body` with the offset of every 16 bytes below the setting `bytes`, spread over the block's threads.
    pub fn each_chunk(&mut self, bytes: &'static str, body: impl FnOnce(&mut Builder, Value)) {
        // The step is loaded so that no optimiser unrolls the loop, which would double what ptxas costs.
        let (start, end, step) =
            (self.by_constant(Binary::Shl, self.thread, 4), self.setting(bytes, I32), self.setting("chunk", I32));
        self.repeat(start, end, step, body);
    }

    /// This block's part of a buffer that has the staged bytes once for each block.
    fn own_part(&mut self, buffer: &'static str) -> Value {
        let buffer = self.setting(buffer, Type::Pointer(Space::Global));
        if self.blocks() == 1 {
            return buffer;
        }
        let bytes = self.setting("staged", I32);
        let skipped = self.binary(Binary::Mul, self.rank, bytes);
        self.offset(buffer, skipped)
    }

    fn copy_arena(&mut self, from: Value, to: Value) {
        self.each_chunk("staged", |b, offset| {
            let (from, to) = (b.offset(from, offset), b.offset(to, offset));
            let chunk = b.load(Type::registers(4, false), from);
            b.store(chunk, to);
        });
    }

    /// Fills the arena, and makes it and any new mbarrier visible to every copy in the cluster.
    pub fn stage(&mut self) {
        let staging = self.own_part("staging");
        self.copy_arena(staging, self.arena);
        self.proxy_fence();
        self.synchronise();
    }

    /// Copies the arena to the output, since only global memory is a result.
    pub fn copy_out(&mut self) {
        let output = self.own_part("output");
        self.copy_arena(self.arena, output);
    }

    /// A pointer into the shared bytes after the staged ones.
    pub fn spare(&mut self, offset: i64) -> Value {
        let start = self.setting("spare", I32);
        let spare = self.offset(self.arena, start);
        self.offset_by(spare, offset)
    }

    /// A barrier for the whole cluster.
    pub fn synchronise(&mut self) {
        if self.blocks() == 1 {
            let barrier = Op { convergent: true, ..Op::new("bar.sync 0;") }
                .call(Call::new("barrier.cta.sync.aligned.all", []).number(0));
            return self.scaffold(barrier.call(Call::new("barrier0", [])));
        }
        for step in ["arrive", "wait"] {
            let op = Op { convergent: true, ..Op::new(format!("barrier.cluster.{step}.aligned;")) }
                .call(Call::new(format!("barrier.cluster.{step}.aligned"), []));
            self.scaffold(
                op.mlir(
                    MlirOp::new(if step == "wait" { "nvvm.cluster.wait" } else { "nvvm.cluster.arrive" }, [])
                        .with("aligned"),
                ),
            );
        }
    }

    pub fn proxy_fence(&mut self) {
        let mlir = MlirOp::new("nvvm.fence.proxy", []).with("kind = #nvvm.proxy_kind<async>");
        self.scaffold(Op::new("fence.proxy.async;").mlir(mlir).call(Call::new("fence.proxy.async", [])));
    }

    /// Only a map in global memory needs this. No kernel can write a parameter or constant memory.
    pub fn acquire_map(&mut self, map: Value) {
        if !self.has_global_maps() {
            return;
        }
        let size = self.constant(I32, 128);
        let op = Op::new(format!("fence.proxy.tensormap::generic.acquire.sys [{map}], 128;"))
            .mlir(MlirOp::new("nvvm.fence.proxy.acquire", [map, size]).with("scope = #nvvm.mem_scope<sys>"))
            .call(Call::new("fence.proxy.tensormap_generic.acquire.sys", [map]).number(128));
        self.scaffold(op);
    }

    pub fn release_maps(&mut self) {
        let op = Op::new("fence.proxy.tensormap::generic.release.gpu;")
            .mlir(MlirOp::new("nvvm.fence.proxy.release", []).with("scope = #nvvm.mem_scope<gpu>"))
            .call(Call::new("fence.proxy.tensormap_generic.release.gpu", []));
        self.scaffold(op);
    }

    pub fn commit(&mut self) {
        let op = Op::new("cp.async.bulk.commit_group;").mlir(MlirOp::new("nvvm.cp.async.bulk.commit.group", []));
        self.scaffold(op.call(Call::new("cp.async.bulk.commit.group", [])));
    }

    /// Waits until at most the `newest` groups are pending, or with `read` still reading their sources.
    pub fn wait_group(&mut self, newest: i64, read: bool) {
        let suffix = when(read, ".read");
        let op = Op::new(format!("cp.async.bulk.wait_group{suffix} {newest};"))
            .mlir(
                MlirOp::new("nvvm.cp.async.bulk.wait_group", [])
                    .with(format!("group = {newest} : i32"))
                    .with_if(read, "read"),
            )
            .call(Call::new(format!("cp.async.bulk.wait.group{suffix}"), []).number(newest));
        self.scaffold(op);
    }

    pub fn finish_stores(&mut self) {
        self.commit();
        self.wait_group(0, false);
    }

    /// An mbarrier for one arrival in each block. Call it before [`Builder::stage`].
    pub fn mbarrier(&mut self) -> Value {
        let barrier = self.spare(0);
        self.leader(|b| {
            b.scaffold(Op::new(format!("mbarrier.init.shared::cta.b64 [{barrier}], 1;")));
            let fence =
                Op::new("fence.mbarrier_init.release.cluster;").mlir(MlirOp::new("nvvm.fence.mbarrier.init", []));
            b.scaffold(fence.call(Call::new("fence.mbarrier_init.release.cluster", [])));
        });
        barrier
    }

    /// Arrives, expecting this block's setting of `expected`.
    pub fn expect_bytes(&mut self, barrier: Value) {
        let mut bytes = self.setting(("expected", 0), I32);
        if self.blocks() > 1 {
            let more = self.setting(("expected", 1), I32);
            let more = self.binary(Binary::Mul, more, self.rank);
            bytes = self.binary(Binary::Add, bytes, more);
        }
        let token = self.fresh(I64);
        self.scaffold(
            Op::new(format!("mbarrier.arrive.expect_tx.shared::cta.b64 {token}, [{barrier}], {bytes};"))
                .returning([token]),
        );
    }

    pub fn wait_for(&mut self, barrier: Value, parity: Value) {
        self.scaffold(Op::new(format!(
            "{{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; \
             again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [{barrier}], {parity}, 1000; \
             @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, {WAIT_TRIES}; @done bra again; trap; end: }}"
        )));
    }

    /// The whole kernel around a copy into shared memory, which thread 0 of the first block issues.
    pub fn receive(&mut self, barrier: Value, issue: impl FnOnce(&mut Builder, &dyn Fn(&mut Builder))) {
        self.stage();
        let parity = self.constant(I32, 0);
        let wait = move |b: &mut Builder| b.wait_for(barrier, parity);
        self.leader(|b| {
            b.expect_bytes(barrier);
            b.first_block(|b| issue(b, &wait));
        });
        wait(self);
        // A block's bytes may be counted on its peer's barrier, and a source must outlive its copy.
        self.synchronise();
        self.copy_out();
    }

    /// The same shared address in block `rank` of the cluster, as an integer.
    pub fn in_block(&mut self, pointer: Value, rank: i64) -> Value {
        let mapped = self.fresh(I32);
        self.scaffold(Op::new(format!("mapa.shared::cluster.u32 {mapped}, {pointer}, {rank};")).returning([mapped]));
        mapped
    }
}
