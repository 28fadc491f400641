//! From an invocation and a kernel's linkage to a machine that is ready to launch, with the checks that a driver makes.

use crate::{
    Bounds, Grid, Linkage, Location, MAX_SHARED_BYTES, Machine,
    memory::{ALLOCATION_SPACING, PARAMETER_BASE, SHARED_BASE, Space},
};
use nvconform_isa::{Invocation, Target};
use std::ops::Range;

/// Past these, the addresses of buffers would run into those of variables.
pub const MAX_BUFFERS: usize = 4096;

pub fn buffer_address(index: usize) -> u64 {
    (index as u64 + 1) * ALLOCATION_SPACING
}

fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule()) }
}

/// The name, the address and the size of each variable in a space.
fn variables(linkage: &Linkage, space: Space) -> impl DoubleEndedIterator<Item = (&String, u64, usize)> {
    linkage.variables.iter().filter(move |own| own.space == space).map(|own| (&own.name, own.address, own.size))
}

/// The same for all that lies in global memory.
fn allocations<'a>(linkage: &'a Linkage, invocation: &'a Invocation) -> impl Iterator<Item = (&'a String, u64, usize)> {
    let buffers = invocation.buffers.iter().enumerate();
    let buffers = buffers.map(|(index, (name, contents))| (name, buffer_address(index), contents.bytes.len()));
    buffers.chain(variables(linkage, Space::Global))
}

impl Linkage {
    /// The grid of an invocation, or why a driver would refuse it.
    pub fn grid_of(&self, invocation: &Invocation) -> Result<Grid, String> {
        let Bounds { most_threads, most_cluster_blocks, needs_cluster, counts_clusters, .. } = self.bounds;
        let settle = |name: &str, given: Option<[u32; 3]>, required: Option<[u32; 3]>| match (given, required) {
            (Some(given), Some(required)) if given != required => {
                Err(format!("the {name} is {given:?}, and the kernel requires {required:?}"))
            }
            _ => Ok(given.or(required)),
        };
        let block = settle("block", invocation.block, self.bounds.block)?.unwrap_or([1; 3]);
        let cluster = settle("cluster", invocation.cluster, self.bounds.cluster)?;
        let unit = cluster.filter(|_| counts_clusters).unwrap_or([1; 3]);
        let grid = Grid {
            blocks: std::array::from_fn(|axis| invocation.grid[axis].saturating_mul(unit[axis])),
            block,
            cluster,
            static_shared_bytes: self.static_shared_bytes,
            dynamic_shared_bytes: invocation.dynamic_shared_bytes,
        };
        grid.validate()?;

        let most_threads = most_threads.map_or(u32::MAX, |sizes| sizes.into_iter().fold(1, u32::saturating_mul));
        require(grid.block_threads() <= most_threads, || {
            format!("the block {block:?} has more than the {most_threads} threads that the kernel allows")
        })?;
        require(cluster.is_some() || !needs_cluster, || "the kernel requires a cluster, and none is given".into())?;
        let has_clusters = self.target.is_none_or(|target| target.chip() >= 90);
        let most_blocks = if has_clusters { most_cluster_blocks.unwrap_or(u32::MAX) } else { 1 };
        require(grid.cluster_blocks() <= most_blocks as usize, || {
            format!(
                "the cluster has {} blocks, and the kernel and its target allow {most_blocks}",
                grid.cluster_blocks()
            )
        })?;
        let most_shared = self.target.and_then(Target::most_shared_bytes).unwrap_or(MAX_SHARED_BYTES);
        let (fixed, dynamic) = (grid.static_shared_bytes, grid.dynamic_shared_bytes);
        require(fixed.saturating_add(dynamic) <= most_shared, || {
            format!("{fixed} static and {dynamic} dynamic bytes of shared memory pass the target's {most_shared}")
        })?;
        Ok(grid)
    }

    fn check_arguments(&self, invocation: &Invocation) -> Result<(), String> {
        let (wanted, given) = (self.parameters.len(), invocation.arguments.len());
        require(wanted == given, || {
            let sizes: Vec<_> = self.parameters.iter().map(|parameter| parameter.bytes.len()).collect();
            format!("`{}` has {wanted} parameters, of {sizes:?} bytes, and there are {given} arguments", self.name)
        })?;
        for ((parameter, argument), number) in self.parameters.iter().zip(&invocation.arguments).zip(1..) {
            let (wanted, given) = (parameter.bytes.len(), argument.bytes.len());
            require(wanted == given, || {
                format!("argument {number} has {given} bytes, and its parameter `{}` has {wanted}", parameter.name)
            })?;
        }
        Ok(())
    }
}

impl Machine {
    /// Sets all memory up for an invocation, and returns its grid. The buffers come first in the image, in order.
    pub fn prepare(&mut self, linkage: &Linkage, invocation: &Invocation) -> Result<Grid, String> {
        let grid = linkage.grid_of(invocation)?;
        linkage.check_arguments(invocation)?;
        require(invocation.buffers.len() <= MAX_BUFFERS, || format!("there are more than {MAX_BUFFERS} buffers"))?;
        let mut references = invocation
            .arguments
            .iter()
            .chain(invocation.buffers.iter().chain(&invocation.variables).map(|(_, own)| own));
        require(references.all(|own| own.is_whole(invocation.buffers.len())), || {
            "a pointer lies outside its bytes, or names no buffer".into()
        })?;
        self.global.clear();
        for (index, (_, contents)) in invocation.buffers.iter().enumerate() {
            let bytes = self.global.allocate(buffer_address(index), contents.bytes.len());
            contents.write(&mut self.global.image[bytes], buffer_address);
        }
        self.parameters.clear();
        for (parameter, argument) in linkage.parameters.iter().zip(&invocation.arguments) {
            self.parameters.resize(parameter.bytes.end, 0);
            argument.write(&mut self.parameters[parameter.bytes.clone()], buffer_address);
        }
        self.load_variables(linkage);
        for (name, contents) in &invocation.variables {
            // A kernel's linkage lacks the variables that it does not use.
            let Some(variable) = linkage.variable(name) else { continue };
            require(contents.bytes.len() <= variable.size, || {
                format!("the variable `{name}` has {} bytes, and is given {}", variable.size, contents.bytes.len())
            })?;
            contents.write(self.bytes_of(variable), buffer_address);
        }
        Ok(grid)
    }

    /// An address in words, with the buffer or the variable that it most likely belongs to.
    pub fn name_location(&self, location: Location, linkage: &Linkage, invocation: &Invocation) -> String {
        if let Some(address) = location.mistaken_generic() {
            return format!("{address:#x}, which is a generic address and not one in the instruction's state space");
        }
        let (space, address, nearest) = match location {
            Location::Global(address) => {
                let all = allocations(linkage, invocation);
                (
                    "global",
                    address,
                    all.filter(|&(_, start, _)| start.abs_diff(address) < 1 << 40)
                        .min_by_key(|&(_, start, _)| start.abs_diff(address)),
                )
            }
            Location::Constant(address) => (
                "constant",
                address.into(),
                variables(linkage, Space::Constant).rfind(|&(_, start, _)| start <= address.into()),
            ),
            Location::Shared(address, rank) => {
                let block =
                    if self.cluster_blocks > 1 { format!(" of the block of rank {rank}") } else { String::new() };
                let (byte, size) = (i64::from(address) - i64::from(SHARED_BASE), self.grid.shared_bytes());
                return format!("shared address {address:#x}{block}, which is byte {byte} of the block's {size}");
            }
            Location::Local(address) => ("local", address.into(), None),
            Location::Parameter(address) => {
                return format!("byte {} of the parameters", i64::from(address) - i64::from(PARAMETER_BASE));
            }
        };
        let within = nearest.map(|(name, start, size)| {
            format!(", which is byte {} of `{name}` ({size} bytes)", address.wrapping_sub(start) as i64)
        });
        format!("{space} address {address:#x}{}", within.unwrap_or_default())
    }

    /// The undefined bytes that each buffer and global variable holds now, as runs of offsets.
    pub fn undefined_runs<'a>(
        &self,
        linkage: &'a Linkage,
        invocation: &'a Invocation,
    ) -> Vec<(&'a str, Vec<Range<u64>>)> {
        let mut addresses: Vec<u64> = self.global.undefined.iter().copied().collect();
        addresses.sort_unstable();
        let runs_in = |(name, start, size): (&'a String, u64, usize)| {
            let [first, end] = [start, start + size as u64].map(|edge| addresses.partition_point(|&own| own < edge));
            let runs = addresses[first..end].chunk_by(|a, b| a + 1 == *b);
            (first < end)
                .then(|| (name.as_str(), runs.map(|run| run[0] - start..run[run.len() - 1] + 1 - start).collect()))
        };
        allocations(linkage, invocation).filter_map(runs_in).collect()
    }

    /// What each buffer of the invocation that was prepared holds now.
    pub fn buffers<'a>(&'a self, invocation: &'a Invocation) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let mut rest = &self.global.image[..];
        invocation
            .buffers
            .iter()
            .map_while(move |(name, own)| Some((name.as_str(), rest.split_off(..own.bytes.len())?)))
    }
}
