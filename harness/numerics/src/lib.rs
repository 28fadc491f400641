//! The arithmetic of NVIDIA's GPUs, as pure functions on bits.
//!
//! Every core asks here what an operation computes, so that it is written once and one recording tests them all.

pub mod float;
pub mod integer;
pub mod video;
