//! Large boxes in the emulator, with all its checks, against `memcpy`.

use crate::{Setting, median, timed};
use anyhow::{Result, ensure};
use nvconform_isa::{
    Element, Fill, Launch, Pattern, Swizzle, TensorMap,
    launch::{Buffer, GUARD, Role, Shape, Slot, map_offset},
};
use nvconform_ptx::{Emulator, Program, Run};
use std::hint::black_box;

/// A kernel loads and stores the box this often, so that setting up its memory counts for little.
const TRIPS: usize = 50;

/// Copies a box from the first map's tensor through shared memory to the second's.
fn kernel(bytes: u32) -> String {
    let trip = |trip: usize| {
        format!(
            "mbarrier.arrive.expect_tx.shared::cta.b64 %token, [%barrier], {bytes};
            cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%box], [%from, {{0, 0, 0}}], [%barrier];
            wait{trip}: mbarrier.try_wait.parity.shared::cta.b64 %done, [%barrier], {}; @!%done bra wait{trip};
            cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%to, {{0, 0, 0}}], [%box];
            cp.async.bulk.commit_group;
            cp.async.bulk.wait_group 0;\n",
            trip % 2
        )
    };
    format!(
        ".version 8.3\n.target sm_90\n.address_size 64\n.extern .shared .align 1024 .b8 arena[];
        .visible .entry kernel(.param .u64 record) {{
            .reg .pred %done; .reg .b32 %thread, %box, %barrier; .reg .b64 %from, %to, %token;
            mov.u32 %thread, %tid.x; setp.ne.u32 %done, %thread, 0; @%done ret;
            ld.param.u64 %from, [record]; add.u64 %to, %from, {}; add.u64 %from, %from, {};
            mov.u32 %box, arena; add.u32 %barrier, %box, {bytes};
            mbarrier.init.shared::cta.b64 [%barrier], 1;
            fence.proxy.tensormap::generic.acquire.sys [%from], 128;
            fence.proxy.tensormap::generic.acquire.sys [%to], 128;
            {}ret;
        }}",
        map_offset(1),
        map_offset(0),
        (0..TRIPS).map(trip).collect::<String>()
    )
}

/// The median seconds of one of the copies in a call of `work`, which makes two for each trip.
fn per_copy(mut work: impl FnMut()) -> Result<f64> {
    let mut once = || {
        work();
        Ok(())
    };
    let seconds = (0..101).map(|_| Ok(timed(&mut once)?.1)).collect::<Result<_>>()?;
    Ok(median(seconds) / (2 * TRIPS) as f64)
}

pub fn measure(setting: &Setting) -> Result<()> {
    let layouts =
        [(Swizzle::None, 1024), (Swizzle::None, 128), (Swizzle::B128, 128), (Swizzle::B64, 64), (Swizzle::B32, 32)];
    // Shared memory has no room for ten times 64 KiB.
    for (bytes, (swizzle, row)) in [64 << 10, 224 << 10].into_iter().flat_map(|bytes| layouts.map(|own| (bytes, own))) {
        let (rows, element) = (bytes / row, Element::U32);
        let shape = [row / 4, 32, rows / 32];
        // The tensor is wider than the box, so that no row follows another in global memory.
        let dim = [shape[0] + 16, shape[1], shape[2]].map(u64::from);
        let map = TensorMap { swizzle, ..TensorMap::tiled(element, &dim, &shape) };
        let fill = |seed| Fill { pattern: Pattern::Random, element, seed };
        let launch = Launch {
            shape: Shape { threads: 32, blocks: 1, shared_bytes: bytes + 16 },
            slots: Vec::new(),
            maps: [0, 1].map(|index| (map, Slot::Buffer { index, offset: GUARD as i64 })).into(),
            buffers: [setting.seed as u32, 0].map(|seed| Buffer::dense(Role::Tensor, map.extent(), fill(seed))).into(),
        };
        let (program, mut initial) = (Program::parse(&kernel(bytes))?, Vec::new());
        launch.write_initial(&mut initial);
        let (mut emulator, mut run) = (Emulator::default(), Run::default());
        let emulated = per_copy(|| emulator.run(&program, &launch, &initial, &mut run))?;
        ensure!(run.ending.is_none(), "the kernel stops: {:?}", run.ending);
        let (from, to) = run.memory.split_at(initial.len() / 2);
        let stored = from.chunks(4).zip(to.chunks(4)).filter(|(from, to)| from == to).count();
        ensure!(stored >= bytes as usize / 4, "the box did not arrive");

        let [from, shared, to] = &mut [1, 2, 3].map(|byte| vec![byte as u8; bytes as usize]);
        let plain = per_copy(|| {
            for _ in 0..TRIPS {
                black_box(&mut *shared).copy_from_slice(black_box(from));
                black_box(&mut *to).copy_from_slice(black_box(shared));
            }
        })?;
        println!(
            "{} KiB in rows of {row} bytes, swizzle {swizzle}: {:.1} µs, memcpy {:.1} µs: {:.1} times",
            bytes >> 10,
            emulated * 1e6,
            plain * 1e6,
            emulated / plain
        );
    }
    Ok(())
}
