//! From a fuzzer's bytes to a case.
//!
//! An input is one byte for the family, one for each dimension, and two for each choice of data. Every input of any
//! length is a case, and changing a byte changes one thing about it.

use crate::{Trial, judge::stable_hash};
use arbitrary::Unstructured;
use nvconform_ops::{Entropy, Generator, Kernel, Query, Route};
use std::sync::LazyLock;

const KERNEL_BYTES: usize = 21;

/// The length past which an input's bytes go unread.
pub const INPUT_BYTES: usize = KERNEL_BYTES + Generator::ENTROPY_BYTES;

/// Kernels that `execute` keeps ready for each family.
const POOL_PER_FAMILY: usize = 48;

pub(super) fn split(input: &[u8]) -> (&[u8], &[u8]) {
    input.split_at(input.len().min(KERNEL_BYTES))
}

/// The case that the `compile` target makes of an input.
pub fn compile_case(input: &[u8]) -> Option<Trial> {
    static QUERIES: LazyLock<Vec<Query>> = LazyLock::new(Query::everything);
    let ((head, data), queries) = (split(input), &*QUERIES);
    let mut head = Unstructured::new(head);
    let kernel = queries[usize::from(head.arbitrary::<u8>().ok()?) % queries.len()].arbitrary(&mut head)?;
    Some(with_data(kernel, data))
}

fn with_data(kernel: Kernel, bytes: &[u8]) -> Trial {
    Trial {
        kernel,
        data: kernel.runs().then(|| kernel.generator(kernel.program().interface).record(Entropy::Bytes(bytes)).data()),
    }
}

/// The kernels of `execute`: the same for every toolchain, so that an input means the same everywhere.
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
            kernels.into_iter().take(POOL_PER_FAMILY)
        };
        Query::everything().into_iter().flat_map(of_family).collect()
    });
    &POOL
}

pub(super) fn pool_index(input: &[u8]) -> usize {
    usize::from(Unstructured::new(input).arbitrary::<u16>().unwrap_or(0)) % pool().len()
}

/// The case that the `execute` target makes of an input.
pub fn execute_case(input: &[u8]) -> Trial {
    with_data(pool()[pool_index(input)], split(input).1)
}
