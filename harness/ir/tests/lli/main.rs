//! The IR core, reader, printer and shrinker, against LLVM's own tools and against the LangRef.
//!
//! `NVCONFORM_IR_PROGRAMS` raises the number of programs that are compared with `lli`.

mod compare;
mod generate;
mod langref;
mod run;
mod shrink;
mod tools;
