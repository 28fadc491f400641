//! Mutates kernels through the whole pipeline.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: nvconform_fuzz::start("compile"), |input: &[u8]| nvconform_fuzz::compile(input));

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("run this with `just fuzz compile`");
}
