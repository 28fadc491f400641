//! How a kernel ends badly.

use crate::named;

named! {
    /// The error with which hardware ends a kernel.
    pub enum Trap {
        IllegalInstruction = "illegal instruction",
        MisalignedAddress = "misaligned address",
        IllegalAddress = "illegal address",
        LaunchFailure = "launch failure",
        TensorMemoryLeak = "tensor-memory leak",
        StackError = "hardware stack error",
        InvalidProgramCounter = "invalid program counter",
        Assertion = "failed assertion",
    }
}

/// A broken run-time rule. The text names the rule and holds no values, since it is part of a finding's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{1} ({0})")]
    Trap(Trap, &'static str),
    #[error("{0} (undefined behaviour)")]
    Undefined(&'static str),
}

impl Fault {
    /// The one fault that a program may mean.
    pub const TRAP: Fault = Fault::Trap(Trap::LaunchFailure, "the kernel executes trap");

    /// Fails with undefined behaviour if `broken`.
    pub fn undefined_if(broken: bool, rule: &'static str) -> Result<(), Fault> {
        if broken { Err(Fault::Undefined(rule)) } else { Ok(()) }
    }
}

impl Trap {
    /// Fails with this trap if `broken`.
    pub fn raise_if(self, broken: bool, rule: &'static str) -> Result<(), Fault> {
        if broken { Err(Fault::Trap(self, rule)) } else { Ok(()) }
    }
}
