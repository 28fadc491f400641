//! The legality oracle: what each stage did, against what the ISA's rules demand.
//!
//! It is sound as far as the rules are right, and the judge checks those against ptxas on the reference.

use crate::{Kind, Verdict};
use nvconform_isa::{Layer, Stage};
use nvconform_ops::{Broken, Class, Program};
use nvconform_toolchain::{Annotation, Failure, How};

pub const ANNOTATION: &str = "the printed IR misnames its";
const VALID: &str = "a valid form";

/// What a failure means whatever the rules say, if it does.
pub fn death(failure: &Failure) -> Option<Verdict> {
    let rule = match failure.how {
        How::Unreadable => {
            return Some(Verdict::NotRun(format!("llvm-as cannot read the IR: {}", failure.message)));
        }
        How::Hung => "hangs",
        How::Crashed => "dies",
        _ => return None,
    };
    Some(Verdict::fail(Kind::Crash, failure.stage, rule, failure.stage, &failure.message))
}

/// The first line of a diagnostic, without where it points.
pub fn gist(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default();
    line.split_once("error: ").map_or(line, |(_, gist)| gist).into()
}

/// `failure` is the first stage's, up to ptxas, that did not take the kernel. `limit` is one that the lowering declares.
pub fn judge(class: &Class, limit: Option<&str>, failure: Option<&Failure>) -> Verdict {
    if let Class::IllFormed(broken) = class {
        return ill_formed(broken, failure);
    }
    let Some(failure @ &Failure { stage, how, ref message }) = failure else {
        return match class {
            Class::WrongTarget(unmet) => {
                let message = "every stage takes it, though ptxas refuses the reference, so part of the op is dropped";
                Verdict::fail(
                    Kind::WrongCode,
                    Stage::Llc,
                    format!("it compiles for a target without {unmet}"),
                    Stage::Ptxas,
                    message,
                )
            }
            _ => Verdict::Pass(Stage::Ptxas),
        };
    };
    let finding = |kind, blamed, rule: &str| Verdict::fail(kind, blamed, rule, stage, message);
    match (class, how, stage) {
        _ if let Some(verdict) = death(failure) => verdict,
        (_, How::InvalidIr, _) => finding(Kind::Crash, stage, "makes invalid IR"),
        (_, How::Refused, Stage::Lower | Stage::Translate) => Verdict::declined(stage, message),
        (_, How::Refused, Stage::MlirVerify) if let Some(limit) = limit => Verdict::Unsupported(limit.into()),
        (Class::BadConstant, _, Stage::Ptxas) => Verdict::Pass(Stage::Llc),
        (Class::WrongTarget(unmet), _, Stage::Ptxas) => {
            finding(Kind::InvalidPtx, Stage::Llc, &format!("a target without {unmet}"))
        }
        (_, _, Stage::Ptxas) => finding(Kind::InvalidPtx, Stage::Llc, VALID),
        (Class::Valid, How::Refused, _) => finding(Kind::OverStrict, stage, VALID),
        (Class::Valid, _, _) => finding(Kind::Crash, stage, "dies"),
        _ => Verdict::Refused(stage, message.clone()),
    }
}

fn ill_formed(broken: &Broken, failure: Option<&Failure>) -> Verdict {
    let verifier = broken.layer.verifier();
    let hole = |seen, message: &str| Verdict::fail(Kind::VerifierHole, verifier, &broken.rule, seen, message);
    let Some(failure @ &Failure { stage, how, ref message }) = failure else {
        return if broken.tolerable {
            Verdict::Pass(Stage::Ptxas)
        } else {
            hole(Stage::Ptxas, "every stage takes it, so the wrong part is silently dropped")
        };
    };
    // A call written in MLIR meets LLVM's verifier inside the translator.
    let at_verifier = stage == verifier || (broken.layer == Layer::Llvm && stage < verifier);
    match how {
        How::Unreadable => death(failure).expect("it is no verdict of the rules"),
        How::Refused | How::InvalidIr if at_verifier => Verdict::Refused(verifier, message.clone()),
        _ if at_verifier => {
            let rule = format!("{} on {}", if how == How::Hung { "hangs" } else { "dies" }, broken.rule);
            Verdict::fail(Kind::Crash, verifier, rule, stage, message)
        }
        How::Refused if broken.tolerable && stage <= Stage::Translate => Verdict::declined(stage, message),
        _ => hole(stage, message),
    }
}

/// Where LLVM names an immediate in the IR that it prints, the name must be the number's.
pub fn annotation(program: &Program, printed: &[Annotation]) -> Option<Verdict> {
    let (key, names) = program.annotation.as_ref()?;
    let wrong =
        printed.iter().find(|found| found.key == *key && names.get(found.value) != Some(&found.name.as_str()))?;
    let message = format!("{} is annotated as {key}={}", wrong.value, wrong.name);
    Some(Verdict::fail(Kind::WrongCode, Stage::LlvmVerify, format!("{ANNOTATION} {key}"), Stage::LlvmVerify, message))
}
