//! Many cases in one allocation: first all records, then all buffers.

use crate::Driver;
use anyhow::{Context, Result, ensure};
use nvconform_isa::{
    Launch, TensorMap, Trap,
    launch::{RECORD_BYTES, Shape},
};

const BUFFER_ALIGNMENT: usize = 256;

/// A map for a tensor of 128 KiB or more lets the copy engine form addresses that far from its start.
const SLACK: usize = 128 << 10;

/// What a guard cannot catch lands on this, and between buffers it changes no other case.
const POISON: u8 = 0xCD;

/// Runs the launches as one grid. They have the same threads and blocks.
pub fn run(
    driver: &mut dyn Driver,
    key: u128,
    function: &str,
    launches: &[Launch],
) -> Result<Result<Vec<Vec<u8>>, Trap>> {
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
        let encode = |map: &TensorMap| {
            driver
                .encode(map)?
                .with_context(|| format!("the driver refuses a tensor map that our rules accept: {map:?}"))
        };
        launch.write_record(
            (&mut arena[record..], base + record as u64),
            |buffer| base + starts[buffer] as u64,
            encode,
        )?;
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
    if let Some(trap) =
        driver.launch(key, function, Shape { shared_bytes, ..first }, launches.len() as u32, &mut arena)?
    {
        return Ok(Err(trap));
    }
    let image = |(launch, starts): (&Launch, &Vec<usize>)| {
        let parts: Vec<_> = launch
            .islands()
            .map(|island| &arena[starts[island.buffer] + island.offset as usize..][..island.image.len()])
            .collect();
        parts.concat()
    };
    Ok(Ok(launches.iter().zip(&starts).map(image).collect()))
}
