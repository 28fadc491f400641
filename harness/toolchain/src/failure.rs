//! How a tool said no.

use crate::{
    pattern,
    process::{Ending, Output},
};
use nvconform_isa::Stage;

const MESSAGE_LINES: usize = 12;
const LINE_CHARACTERS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// A diagnostic, or "Cannot select".
    Refused,
    /// The translator made IR that LLVM's verifier refuses.
    InvalidIr,
    /// Another deliberate "LLVM ERROR".
    Aborted,
    /// The older `llvm-as` that feeds the wheel cannot read the text. The toolchain under test never saw it.
    Unreadable,
    Crashed,
    Hung,
}

impl How {
    pub fn is_death(self) -> bool {
        matches!(self, How::Crashed | How::Hung)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub stage: Stage,
    pub how: How,
    pub message: String,
}

impl Failure {
    pub(crate) fn new(stage: Stage, how: How, message: &str) -> Failure {
        // Stack frames and requests for bug reports say nothing, and differ from run to run.
        let noise = pattern!(
            r"^(\s*#?\d+ .*0x[0-9a-f]+|\{\{\{|BISECT: |PLEASE |Please report|Stack dump|0\.\tProgram arguments|\s*\^?\s*$)"
        );
        let lines = message.lines().filter(|line| !noise.is_match(line)).take(MESSAGE_LINES);
        let lines: Vec<String> = lines.map(|line| line.chars().take(LINE_CHARACTERS).collect()).collect();
        Failure {
            stage,
            how,
            message: pattern!(r"\b0x[0-9a-f]{9,}").replace_all(&lines.join("\n"), "0x…").into_owned(),
        }
    }
}

pub(crate) fn lost(stage: Stage) -> Failure {
    Failure::new(stage, How::Crashed, "the tool dropped the function, and gave no error")
}

impl Output {
    pub(crate) fn is_deliberate_abort(&self) -> bool {
        self.stderr.contains("LLVM ERROR:") && !self.stderr.contains("out of memory")
    }

    /// A tool can print an error and still exit with 0, so its words count too.
    pub(crate) fn failure(&self, stage: Stage) -> Option<Failure> {
        let said = |text: &str| self.stderr.contains(text);
        let complained = pattern!(r"(?m)(^|: |; |ptxas )(error|fatal) *:").is_match(&self.stderr);
        let (how, ending) = match self.ending {
            Ending::TimedOut => (How::Hung, "ran past its time limit".into()),
            Ending::Exited(0) if !complained && !said("LLVM ERROR") => return None,
            _ if said("LLVM ERROR: Cannot select") || said("LLVM ERROR: Broken ") => (How::Refused, String::new()),
            _ if self.is_deliberate_abort() => (How::Aborted, String::new()),
            Ending::Signalled(signal) => (How::Crashed, format!("died of signal {signal}")),
            Ending::Exited(code)
                if code > 128 && code != 255 || said("Stack dump") || self.stderr.trim().is_empty() =>
            {
                (How::Crashed, format!("exited with status {code}"))
            }
            Ending::Exited(_) if stage == Stage::Translate && (!complained || said("failed to verify")) => {
                (How::InvalidIr, String::new())
            }
            Ending::Exited(_) => (How::Refused, String::new()),
        };
        let heading = if ending.is_empty() { ending } else { format!("the tool {ending}\n") };
        Some(Failure::new(stage, how, &(heading + &self.stderr)))
    }
}

impl Failure {
    /// LLVM's verifier refusing IR that was `translated` is the translator's failure.
    pub(crate) fn of_translation_if(self, translated: bool) -> Failure {
        match self.how {
            How::Refused if translated => Failure { stage: Stage::Translate, how: How::InvalidIr, ..self },
            _ => self,
        }
    }
}
