//! The binary, as its users run it.

mod batches;
mod cache;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod emulate;
mod findings;
mod fixed;
mod fuzz;
mod judged;
mod meaning;
mod real_files;
mod released;
mod report;
mod run;
mod storage;
mod sweep;
mod tools;
mod triton;
mod whole;
