//! The binary, as its users run it.

mod batches;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod findings;
mod fuzz;
mod report;
mod run;
mod sweep;
mod tools;
