//! Gives bytes to the PTX parser and to every reader of files.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| nvconform_campaign::fuzz::parse(input));

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("run this with `just fuzz parse`");
}
