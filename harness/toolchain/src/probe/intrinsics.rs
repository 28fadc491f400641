//! Which intrinsics a toolchain has, and which it upgrades.

use super::{function, source};
use crate::{
    How, Toolchain,
    batch::{Attempt, Work},
    folder::Folder,
    ir,
    locate::Kind,
};
use anyhow::{Result, bail};
use nvconform_isa::{Layer, PtxVersion, Source, Stage, Support, Target};
use std::collections::BTreeSet;

impl Toolchain {
    /// LLVM gives a declaration attributes exactly if it knows the intrinsic with that signature.
    pub(super) fn probe_intrinsics(&self, calls: &[Source]) -> Result<Vec<Support>> {
        let attempt = |batch: &[usize]| -> Result<Attempt<Support>> {
            let sources: Vec<_> = batch.iter().map(|&i| &calls[i]).collect();
            let (output, module) = match &self.kind {
                Kind::Folder(Folder { opt: None, .. }) => return self.probe_by_llc(&sources),
                Kind::Folder(Folder { opt: Some(opt), .. }) => {
                    let arguments = ["-disable-verify", "-S"].map(String::from);
                    let output =
                        Folder::on_ir(self, opt, &ir::join(sources.iter().copied()).text, arguments, batch.len())?;
                    let module = Some(output.stdout.clone()).filter(|_| output.failure(Stage::LlvmVerify).is_none());
                    (output, module)
                }
                Kind::Wheel(wheel) => {
                    let (_, output) = wheel.serialize(
                        self,
                        &self.empty(Layer::Llvm, Target::plain(80), PtxVersion(70)),
                        &sources,
                        &crate::wheel::for_batch(false),
                    )?;
                    let module = output.files[0].as_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
                    (output, module)
                }
            };
            Ok(match module {
                Some(module) => {
                    Attempt::settled(read_calls(&module, &output.stderr, &sources).into_iter().map(Ok), output.fresh)
                }
                None => {
                    let failure = crate::Failure::new(Stage::LlvmVerify, How::Refused, &output.stderr);
                    Attempt::failed(
                        batch.len(),
                        failure,
                        ir::join(sources.into_iter()).suspects(&output.stderr),
                        output.fresh,
                    )
                }
            })
        };
        // One name with two signatures needs two modules.
        let sets = ir::compatible_sets(calls.iter()).into_iter().map(Some);
        let answers = self.runner.answer(Work::Light, sets, attempt)?;
        Ok(answers.into_iter().map(|answer| answer.result.unwrap_or(Support::Absent)).collect())
    }

    /// Without `opt`, `llc` prints the module as it read it, in front of its machine code.
    fn probe_by_llc(&self, sources: &[&Source]) -> Result<Attempt<Support>> {
        let Kind::Folder(folder) = &self.kind else { bail!("only a folder has llc") };
        let joined = ir::join(sources.iter().copied());
        let arguments = ["-disable-verify", "-stop-before=pre-isel-intrinsic-lowering"].map(String::from);
        let output = Folder::on_ir(self, &folder.llc, &joined.text, arguments, sources.len())?;
        Ok(match output.failure(Stage::LlvmVerify) {
            None => Attempt::settled(
                read_calls(&output.stdout.replace("\n  ", "\n"), "", sources).into_iter().map(Ok),
                output.fresh,
            ),
            Some(failure) => Attempt::failed(sources.len(), failure, joined.suspects(&output.stderr), output.fresh),
        })
    }
}

pub fn call(name: &str, result: &str, parameters: &[String]) -> Source {
    let arguments: Vec<_> = parameters.iter().map(|parameter| format!("{parameter} zeroinitializer")).collect();
    let declaration = format!("declare {result} @{name}({})", parameters.join(", "));
    source(Layer::Llvm, vec![declaration], function("", &format!("call {result} @{name}({})", arguments.join(", "))))
}

/// What became of each function's one call. In bitcode a declaration keeps the attributes that the older LLVM gave
/// it, so one that the verifier `complains` of is unknown too.
fn read_calls(module: &str, complaints: &str, sources: &[&Source]) -> Vec<Support> {
    let lines: Vec<_> = module.lines().collect();
    // The wheel adds `alwaysinline` to everything.
    let attributed = |pair: &&[&str]| {
        pair[1].starts_with("declare") && pair[0].starts_with("; Function Attrs:") && pair[0].contains("nounwind")
    };
    let mut known: BTreeSet<_> = lines.windows(2).filter(attributed).map(|pair| ir::symbol(pair[1])).collect();
    complaints
        .lines()
        .filter(|line| line.starts_with("ptr @") || line.starts_with("declare "))
        .for_each(|line| _ = known.remove(ir::symbol(line)));
    let functions = ir::split(module);
    let answer = |(i, asked): (usize, &&Source)| {
        let shape =
            |line: &str| (ir::symbol(line).to_string(), line.rsplit_once('@').map_or(0, |(_, rest)| arity(rest)));
        match functions.get(&i).map(|function| &function.declarations[..]) {
            Some([now])
                if known.contains(ir::symbol(now))
                    && shape(now) == shape(&asked.declarations[0])
                    && !functions[&i].body.contains("addrspacecast") =>
            {
                Support::Present
            }
            Some(now) if now.iter().all(|line| known.contains(ir::symbol(line))) => Support::Upgraded,
            _ => Support::Absent,
        }
    };
    sources.iter().enumerate().map(answer).collect()
}

/// The commas between the parameters in `name(...)`.
fn arity(signature: &str) -> usize {
    let depths = signature.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some((c, *depth))
    });
    depths.filter(|&found| found == (',', 1)).count()
}
