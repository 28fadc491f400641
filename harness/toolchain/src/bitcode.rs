//! Turns a user's bitcode into text.

use crate::{Toolchain, locate::Kind, process::Invocation};
use anyhow::Result;
use nvconform_isa::Stage;

impl Toolchain {
    /// The module as the toolchain's `llvm-dis` or `opt` prints it, or why it cannot be read. The wheel has neither, and
    /// uses those beside its `llvm-as`.
    pub fn disassemble(&self, bitcode: &[u8]) -> Result<Result<String, String>> {
        let neighbour = match &self.kind {
            Kind::Folder(folder) => Some(&folder.llc),
            Kind::Wheel(wheel) => wheel.llvm_as.as_ref(),
        };
        let find = |(name, flags): (&str, &'static [&'static str])| {
            Some((neighbour?.with_file_name(name), flags)).filter(|(tool, _)| tool.is_file())
        };
        let tools: [(_, &[_]); 2] = [("llvm-dis", &[]), ("opt", &["-S", "-disable-verify"])];
        let Some((tool, flags)) = tools.into_iter().find_map(find) else {
            return Ok(Err("bitcode needs llvm-dis or opt".into()));
        };
        let arguments = flags.iter().chain(&["input.bc", "-o", "-"]).map(|word| word.to_string()).collect();
        let inputs = &[("input.bc", bitcode)];
        let output = self.runner.run(Invocation { tool: &tool, arguments, inputs, outputs: &[], kernels: 1 })?;
        Ok(match output.failure(Stage::LlvmVerify) {
            Some(failure) => {
                let first = failure.message.lines().next().unwrap_or_default();
                Err(first.rsplit("error: ").next().unwrap_or(first).into())
            }
            None if output.stdout.is_empty() => Err("it holds no module".into()),
            None => Ok(output.stdout),
        })
    }
}
