//! Files that show a finding with nothing but the tools.

use crate::{Cause, cuda, markdown};
use nvconform_campaign::{
    Kind,
    results::{Finding, Recipe, Results},
};
use nvconform_isa::{Layer, Named, Stage};
use std::fmt::Write;

/// By name.
pub fn files(cause: &Cause, results: &Results) -> Vec<(String, String)> {
    let (finding, evidence) = (cause.first(), &cause.first().evidence);
    let (mut files, mut source) = (Vec::new(), None);
    if let (Some(recipe), Some(layer)) = (&evidence.recipe, evidence.layer) {
        let comment = if layer == Layer::Llvm { ";" } else { "//" };
        let test: String = recipe
            .run_lines
            .iter()
            .map(|line| format!("{comment} RUN: {line}\n"))
            .chain(["\n".into(), recipe.source.clone()])
            .collect();
        files.extend([(format!("repro.{layer}"), test.clone()), ("run.sh".into(), script(finding, recipe))]);
        source = Some((if layer == Layer::Llvm { "llvm" } else { layer.name() }, test));
    }
    if let (Some(hardware), Some(ptx)) = (&evidence.hardware, &evidence.ptx) {
        files.extend([("repro.cpp".into(), cuda::program(hardware, ptx)), ("kernel.ptx".into(), ptx.clone())]);
    }
    let issue = markdown::issue(cause, results, source.as_ref().map(|(language, text)| (*language, text.as_str())));
    files.extend([("issue.md".into(), issue), ("case.toml".into(), finding.stored.clone())]);
    files
}

/// Writes a file from a here-document that none of its lines can end.
fn here_document(name: &str, text: &str) -> String {
    let ends = (0..).map(|extra| format!("END{}", "_".repeat(extra)));
    let end =
        ends.into_iter().find(|end| !text.lines().any(|line| line == end)).expect("a text has finitely many lines");
    format!("cat > {name} <<'{end}'\n{}\n{end}\n", text.trim_end())
}

fn script(finding: &Finding, recipe: &Recipe) -> String {
    let mut text = format!(
        "#!/bin/sh\n# {}\n# Found on {}. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.\nset -u\n",
        finding.title.replace(char::is_control, " "),
        finding.toolchain.replace(char::is_control, " ")
    );
    let needs = [
        ("TOOLS", "the folder of the toolchain programs"),
        ("PTXAS", "the path of ptxas"),
        ("LLVM_AS", "the path of llvm-as from LLVM 22"),
    ];
    for (name, what) in
        needs.iter().filter(|(name, _)| recipe.steps.iter().any(|step| step.command.contains(&format!("${name}"))))
    {
        _ = writeln!(
            text,
            "[ -e \"${{{name}:-}}\" ] || {{ echo 'set {name} to {what}' >&2; exit 2; }}\n{name}=$(realpath -s \"${name}\")"
        );
    }
    text += "work=$(mktemp -d) && cd \"$work\" || exit 2\ntrap 'rm -rf \"$work\"' EXIT\nexport LLVM_DISABLE_SYMBOLIZATION=1\nulimit -c 0\n\n";
    recipe.files.iter().for_each(|(name, contents)| text += &here_document(name, contents));
    text += "\n# A tool can print an error and still exit with 0.\nfailed=none status=0\nstep() {\n  [ $failed = none ] || return 0\n  echo \"+ $2\"\n  \
             eval \"$2\" 2> log\n  status=$?\n  cat log >&2\n  case $status in 126 | 127) echo 'a tool is missing' >&2; exit 2 ;; esac\n  if [ $status != 0 ] || grep -q 'error:' log; then failed=$1; fi\n}\n";
    recipe
        .steps
        .iter()
        .for_each(|step| _ = writeln!(text, "step {} '{}'", step.stage, step.command.replace('\'', "'\\''")));

    let seen = match (finding.signature.kind, &finding.evidence.ptx) {
        (Kind::WrongCode, Some(ptx)) if finding.evidence.seen != Some(Stage::MlirVerify) => {
            text += "\n# Wrong code has no message. This is the code that was wrong; read any other against the reference.\n";
            text += &here_document("wrong.ptx", ptx);
            text += "code() { sed -En 's|//.*||; /\\.(func|entry)/,$p' \"$1\" | tr -d ' \\t\\n'; }\n[ ! -f output.ptx ] || cat output.ptx\n";
            "[ $failed = none ] && [ \"$(code output.ptx)\" = \"$(code wrong.ptx)\" ]".into()
        }
        (Kind::Crash, _) => "[ $failed != none ] && { [ $status -gt 128 ] || ! grep -q 'error:' log || grep -qE 'LLVM ERROR|failed to (verify|translate)' log; }".into(),
        (Kind::VerifierHole, _) if finding.signature.stage == Stage::LlvmVerify => "[ $failed != llvm-verify ] && ! grep -q 'Broken module' log".into(),
        (Kind::VerifierHole, _) => format!("[ $failed != {} ]", finding.signature.stage),
        (Kind::InvalidPtx, _) => "[ $failed = ptxas ]".into(),
        _ => "[ $failed != none ]".to_string(),
    };
    text + &format!("\nif {seen}; then echo 'The failure is there.'; exit 1; fi\necho 'The failure is not there.'\n")
}
