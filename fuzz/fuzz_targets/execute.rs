//! Mutates data on kernels that are compiled once.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: nvconform_fuzz::start("execute"), |input: &[u8]| nvconform_fuzz::execute(input));

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("run this with `just fuzz execute`");
}
