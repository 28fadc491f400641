//! The steps of the compiler path.

use crate::named;

named! {
    /// A step of the path, in the order that a kernel passes them.
    pub enum Stage {
        MlirVerify = "mlir-verify",
        Lower = "lower",
        Translate = "translate",
        LlvmVerify = "llvm-verify",
        Opt = "opt",
        Llc = "llc",
        Ptxas = "ptxas",
        Emulator = "emulator",
        Hardware = "hardware",
    }
}

named! {
    /// The language in which a kernel enters the path, by its file extension.
    pub enum Layer {
        Mlir = "mlir",
        Llvm = "ll",
        Ptx = "ptx",
    }
}

impl Layer {
    /// The stage that must refuse what is ill-formed in this language.
    pub fn verifier(self) -> Stage {
        match self {
            Layer::Mlir => Stage::MlirVerify,
            Layer::Llvm => Stage::LlvmVerify,
            Layer::Ptx => Stage::Ptxas,
        }
    }
}
