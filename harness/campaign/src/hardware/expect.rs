//! What the emulator expects of a GPU, and what a GPU's agreement with that proves.

use nvconform_isa::{Assumption, Assumptions, Fault, Launch, Outcome};
use nvconform_machine::Stop;
use nvconform_ptx::{Emulator, Program, Run};

/// What the emulator expects of a case that is safe to run.
#[derive(Clone)]
pub(crate) struct Expected {
    pub outcome: Outcome,
    pub assumed: Assumptions,
    /// Whether a kernel that never ran would end otherwise. Only then does a match show anything.
    pub is_visible: bool,
}

/// `None` for undefined behaviour, and for a trap unless `traps`.
pub(crate) fn expect(emulator: &mut Emulator, program: &Program, launch: &Launch, traps: bool) -> Option<Expected> {
    let (mut initial, mut run) = (Vec::new(), Run::default());
    launch.write_initial(&mut initial);
    emulator.run(program, launch, &initial, &mut run);
    let outcome = match run.ending.map(|ending| ending.stop) {
        None => Outcome::Finished(run.memory),
        Some(Stop::Fault(Fault::Trap(trap, _))) if traps => Outcome::Trapped(trap),
        Some(_) => return None,
    };
    let is_visible = !agree(launch, &outcome, &Outcome::Finished(initial));
    Some(Expected { outcome, assumed: run.assumed, is_visible })
}

pub(crate) fn agree(launch: &Launch, a: &Outcome, b: &Outcome) -> bool {
    match (a, b) {
        (Outcome::Finished(a), Outcome::Finished(b)) => a.len() == b.len() && launch.differences(a, b).next().is_none(),
        _ => a == b,
    }
}

/// Whether the outcome is that of a kernel which never ran.
pub(crate) fn is_untouched(launch: &Launch, outcome: &Outcome) -> bool {
    let mut initial = Vec::new();
    launch.write_initial(&mut initial);
    agree(launch, outcome, &Outcome::Finished(initial))
}

impl Expected {
    /// Each assumption whose rival reading finishes the case with other bytes, and those bytes.
    fn rivals(&self, emulator: &mut Emulator, program: &Program, launch: &Launch) -> Vec<(Assumption, Outcome)> {
        let rival = |assumption| {
            emulator.follow_rival(Some(assumption));
            let outcome = expect(emulator, program, launch, false).map(|rival| rival.outcome);
            emulator.follow_rival(None);
            Some((assumption, outcome.filter(|outcome| !agree(launch, outcome, &self.outcome))?))
        };
        self.assumed.iter().filter_map(rival).collect()
    }

    /// The assumptions that a GPU confirms by ending as expected.
    pub fn decided(&self, emulator: &mut Emulator, program: &Program, launch: &Launch) -> Assumptions {
        if !self.is_visible || !matches!(self.outcome, Outcome::Finished(_)) {
            return Assumptions::default();
        }
        self.rivals(emulator, program, launch).into_iter().map(|(assumption, _)| assumption).collect()
    }

    /// The assumption whose rival reading gives exactly what the GPU did.
    pub fn refuted(
        &self,
        emulator: &mut Emulator,
        program: &Program,
        launch: &Launch,
        actual: &Outcome,
    ) -> Option<Assumption> {
        let mut rivals = self.rivals(emulator, program, launch).into_iter();
        rivals.find(|(_, rival)| agree(launch, rival, actual)).map(|(own, _)| own)
    }
}

/// The assumptions that this case tells apart from their rivals.
pub fn tells_apart(emulator: &mut Emulator, program: &Program, launch: &Launch) -> Assumptions {
    expect(emulator, program, launch, false).map(|own| own.decided(emulator, program, launch)).unwrap_or_default()
}
