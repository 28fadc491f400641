//! From a fuzzer's bytes to a case.
//!
//! An input is one byte for the family, one for each dimension, and two for each choice of data. Every input of any
//! length is a case, and changing a byte changes one thing about it.
//!
//! The values that dimensions gained after the first release are chosen by further bytes at the end. These count only
//! after a marker, so that an input of any length which an earlier campaign kept is still the same case.

use crate::{Trial, judge::stable_hash};
use arbitrary::Unstructured;
use nvconform_ops::{Entropy, Generator, Kernel, Query, Route};
use std::sync::LazyLock;

const KERNEL_BYTES: usize = 1 + Query::ORIGINAL_BYTES;
const MARKER_AT: usize = KERNEL_BYTES + Generator::ENTROPY_BYTES;
const MARKER: &[u8] = b"more";

/// The length past which an input's bytes go unread.
pub const INPUT_BYTES: usize = MARKER_AT + MARKER.len() + Query::ADDITION_BYTES;

/// Kernels that `execute` keeps ready for each family, without an addition and with one.
const POOL_PER_FAMILY: usize = 48;
const ADDITIONS_PER_FAMILY: usize = 16;

pub(super) fn split(input: &[u8]) -> (&[u8], &[u8]) {
    input.split_at(input.len().min(KERNEL_BYTES))
}

/// The bytes after the marker, if the input has it.
fn additions(input: &[u8]) -> Option<&[u8]> {
    input.get(MARKER_AT..)?.strip_prefix(MARKER)
}

/// The case that the `compile` target makes of an input.
pub fn compile_case(input: &[u8]) -> Option<Trial> {
    static QUERIES: LazyLock<Vec<Query>> = LazyLock::new(Query::everything);
    let ((head, data), queries) = (split(input), &*QUERIES);
    let head = [head, additions(input).unwrap_or_default()].concat();
    let mut head = Unstructured::new(&head);
    let kernel = queries[usize::from(head.arbitrary::<u8>().ok()?) % queries.len()].arbitrary(&mut head)?;
    Some(with_data(kernel, data))
}

fn with_data(kernel: Kernel, bytes: &[u8]) -> Trial {
    Trial {
        kernel,
        data: kernel.runs().then(|| kernel.generator(kernel.program().interface).record(Entropy::Bytes(bytes)).data()),
    }
}

/// The kernels of `execute`: the same for every toolchain, so that an input means the same everywhere. Those with
/// an addition come last.
pub(super) fn pool() -> &'static [Kernel] {
    static POOL: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
        let of_family = |query: Query| {
            let usual = |kernel: &Kernel| {
                kernel.runs()
                    && !kernel.short_pointers()
                    && kernel.route() != Route::Legacy
                    && kernel.essentials().iter().all(|(axis, _)| *axis != "target")
            };
            let mut kernels: Vec<_> = query.plan(0).into_iter().filter(usual).collect();
            kernels.sort_by_cached_key(|kernel| stable_hash(&kernel.to_string()));
            let (added, original): (Vec<_>, Vec<_>) = kernels.into_iter().partition(Kernel::has_addition);
            original.into_iter().take(POOL_PER_FAMILY).chain(added.into_iter().take(ADDITIONS_PER_FAMILY))
        };
        let mut pool: Vec<_> = Query::everything().into_iter().flat_map(of_family).collect();
        pool.sort_by_key(Kernel::has_addition);
        pool
    });
    &POOL
}

pub(super) fn pool_index(input: &[u8]) -> usize {
    let originals = pool().partition_point(|kernel| !kernel.has_addition());
    let part = if additions(input).is_some() { originals..pool().len() } else { 0..originals };
    part.start + usize::from(Unstructured::new(input).arbitrary::<u16>().unwrap_or(0)) % part.len()
}

/// The case that the `execute` target makes of an input.
pub fn execute_case(input: &[u8]) -> Trial {
    with_data(pool()[pool_index(input)], split(input).1)
}
