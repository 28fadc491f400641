//! Many cases in one allocation: first all records, then all buffers.

use crate::cuda::Cuda;
use anyhow::{Context, Result, ensure};
use nvconform_isa::{
    Launch, TensorMap, Trap,
    launch::{MapSpace, RECORD_BYTES, Shape},
};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

const BUFFER_ALIGNMENT: usize = 256;

/// A map for a tensor of 128 KiB or more lets the copy engine form addresses that far from its start.
const SLACK: usize = 128 << 10;

/// What a guard cannot catch lands on this, and between buffers it changes no other case.
const POISON: u8 = 0xCD;

/// What became of a grid.
#[derive(Serialize, Deserialize)]
pub enum Grid {
    /// Each case's memory image.
    Finished(Vec<ByteBuf>),
    Trapped(Trap),
    /// Nothing ran, because the driver refuses a tensor map of the case with this index.
    RefusedMap(usize),
}

/// Runs the launches as one grid. They have the same threads and blocks, and are only one unless their maps are in
/// global memory.
pub fn run(driver: &mut Cuda, key: u128, function: &str, launches: &[Launch]) -> Result<Grid> {
    let mut end = launches.len() * RECORD_BYTES;
    let mut place = |size: u64| {
        let next = (end + size as usize).next_multiple_of(BUFFER_ALIGNMENT);
        std::mem::replace(&mut end, next)
    };
    let starts: Vec<Vec<usize>> =
        launches.iter().map(|launch| launch.buffers.iter().map(|buffer| place(buffer.size)).collect()).collect();
    let base = driver.reserve(end + SLACK)?;
    let mut arena = vec![POISON; end];

    for (i, (launch, starts)) in launches.iter().zip(&starts).enumerate() {
        let record = i * RECORD_BYTES;
        let encode = |map: &TensorMap| driver.encode(map).map_err(Some)?.ok_or(None);
        let address_of = |buffer: usize| base + starts[buffer] as u64;
        match launch.write_record((&mut arena[record..], base + record as u64), address_of, encode) {
            Ok(()) => {}
            Err(Some(error)) => return Err(error),
            Err(None) => return Ok(Grid::RefusedMap(i)),
        }
        for island in launch.islands() {
            let bytes = &mut arena[starts[island.buffer] + island.offset as usize..][..island.image.len()];
            launch.buffers[island.buffer].fill.write(island.offset, bytes);
        }
    }

    let first = launches.first().context("a grid has no case")?.shape;
    ensure!(
        launches.iter().all(|launch| (launch.shape.threads, launch.shape.blocks) == (first.threads, first.blocks)),
        "a grid has blocks of two shapes"
    );
    let shared_bytes = launches.iter().map(|launch| launch.shape.shared_bytes).max().unwrap_or(0);
    let shareable = launches.iter().all(|launch| launch.map_space() == MapSpace::Global);
    ensure!(shareable || launches.len() == 1, "a grid has the tensor maps of only one case outside global memory");
    let mut parameters = Vec::new();
    match (launches[0].map_space(), launches[0].encoded_maps(&arena)) {
        (MapSpace::Global, _) => {}
        (MapSpace::Param, maps) => parameters.extend(maps.as_chunks().0),
        (MapSpace::Constant, maps) => driver.write_constant_maps(key, maps)?,
    }
    let (shape, clusters) = (Shape { shared_bytes, ..first }, launches.len() as u32);
    if let Some(trap) = driver.launch(key, function, shape, clusters, &parameters, &mut arena)? {
        return Ok(Grid::Trapped(trap));
    }
    let image = |(launch, starts): (&Launch, &Vec<usize>)| {
        let parts: Vec<_> = launch
            .islands()
            .map(|island| &arena[starts[island.buffer] + island.offset as usize..][..island.image.len()])
            .collect();
        ByteBuf::from(parts.concat())
    };
    Ok(Grid::Finished(launches.iter().zip(&starts).map(image).collect()))
}
