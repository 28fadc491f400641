//! Where in a tensor the wrong bytes lie.

use crate::results::Picture;
use nvconform_isa::{
    Launch,
    launch::{GUARD, Role},
};

const MOST_ROWS: usize = 32;
const MOST_COLUMNS: usize = 64;

/// The part of the first buffer that differs, around its first difference.
pub fn draw(launch: &Launch, initial: &[u8], expected: &[u8], actual: &[u8]) -> Option<Picture> {
    let (buffer, _, first) = launch.differences(expected, actual).next()?;
    let island = launch.islands().find(|island| island.image.contains(&first))?;
    let role = launch.buffers[buffer].role;
    let element = (launch.buffers[buffer].fill.element.bits() as usize / 8).max(1);
    // A tensor is drawn in its own rows; anything else in the 128-byte lines of shared memory.
    let map = launch.maps.first().filter(|(map, _)| role == Role::Tensor && map.rank > 1 && map.stride[0] < 1 << 16);
    let pitch = map.map_or(128, |(map, _)| map.stride[0] as usize).max(element);
    let start = (island.image.start + GUARD as usize).min(first);
    let (row, column) = ((first - start) / pitch, (first - start) % pitch / element);
    let (top, left) = (row.saturating_sub(MOST_ROWS / 2), column.saturating_sub(MOST_COLUMNS / 2));
    let end = (island.image.end - GUARD as usize).max(first + 1);
    let cell = |at: usize| {
        let bytes = at..(at + element).min(island.image.end);
        match (expected[bytes.clone()] != actual[bytes.clone()], expected[bytes.clone()] != initial[bytes]) {
            (true, _) => Picture::WRONG,
            (_, true) => Picture::WRITTEN,
            _ => Picture::UNTOUCHED,
        }
    };
    let line = |row_start: usize| {
        (row_start..(row_start + pitch).min(end)).step_by(element).skip(left).take(MOST_COLUMNS).map(cell).collect()
    };
    let rows = (start..end).step_by(pitch).skip(top).take(MOST_ROWS).map(line).collect();
    Some(Picture {
        caption: format!(
            "The {role} buffer from row {top} and column {left}, in rows of {pitch} bytes and elements of {element}"
        ),
        rows,
    })
}
