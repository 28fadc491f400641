//! What the PTX ISA says about targets, tensor maps, TMA and tensor memory, as pure functions.
//!
//! It also holds the calling convention, [`Launch`] and [`Outcome`], that the emulator and the GPU share.

mod assumption;
mod element;
mod fault;
mod feature;
mod fill;
pub mod invocation;
pub mod launch;
mod map_bytes;
mod named;
mod reduce;
mod source;
mod stage;
mod swizzle;
mod target;
mod tensor_map;
pub mod tmem;
mod transfer;
mod walk;

pub use assumption::{Assumption, Assumptions, Reading};
pub use element::Element;
pub use fault::{Fault, Trap};
pub use feature::Feature;
pub use fill::{Fill, Pattern};
pub use invocation::Invocation;
pub use launch::{Launch, Outcome};
pub use map_bytes::{MAP_BYTES, MapField};
pub use named::{Named, UnknownName};
pub use reduce::Reduction;
pub use source::{DEVICE_FUNCTION, KERNEL, Probe, Source, Support, grid_constant_metadata};
pub use stage::{Layer, Stage};
pub use swizzle::Swizzle;
pub use target::{PtxVersion, Target};
pub use tensor_map::{Geometry, Interleave, MapError, TensorMap};
pub use transfer::{GlobalMemory, Transfer};
pub use walk::{Access, Direction, Mode, OVERRIDE_WINDOW, Sizes};

#[doc(hidden)]
pub use serde;
