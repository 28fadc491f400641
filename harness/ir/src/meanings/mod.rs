//! What NVVM intrinsics and inline assembly mean: the PTX that each stands for, which the PTX core then runs.

mod assembly;
mod rows;
mod site;
mod table;
mod template;

use crate::{Assembly, Instruction, Layout};
use site::Site;
use std::ops::Range;

/// One call, as PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meaning {
    /// Statements, in which register `i` is named by [`nvconform_ptx::Fragment::register`].
    pub text: String,
    pub registers: Vec<Binding>,
    /// What some arguments must be, or the call is undefined, where the PTX alone does not show it.
    pub domains: Vec<(usize, Domain)>,
}

/// A register that holds some leaves of an argument or of the result, packed with the first lowest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// `None` for the result.
    pub argument: Option<usize>,
    pub leaves: Range<usize>,
    /// 1 is a predicate. An argument that has fewer is extended with zeros, and a result is cut.
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// It names every lane that executes the call.
    Membermask,
    /// It is a pointer that the call promises to be aligned to so many bytes.
    Aligned(u64),
}

impl Meaning {
    /// That of a call to `llvm.nvvm.*`, or why there is none.
    pub fn of_intrinsic(call: &Instruction, layout: Layout) -> Result<Meaning, String> {
        let callee = call.callee().unwrap_or_default().trim_matches('"');
        let mut site = Site::new(call, layout);
        let text = table::look_up(callee, &mut site)?;
        site.finish(text).map_err(|reason| format!("`{callee}` {reason}"))
    }

    /// That of a call to inline assembly, or why there is none.
    pub fn of_assembly(assembly: &Assembly, call: &Instruction, layout: Layout) -> Result<Meaning, String> {
        let mut site = Site::new(call, layout);
        let meaning = assembly::translate(assembly, &mut site).and_then(|text| site.finish(text));
        meaning.map_err(|reason| format!("inline PTX {reason}"))
    }
}
