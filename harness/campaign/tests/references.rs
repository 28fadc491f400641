//! Every planned kernel's reference runs cleanly on its data, so that any fault in a run is a compiler's.

use nvconform_campaign::{Sampling, hardware::tells_apart};
use nvconform_isa::{Assumption, Assumptions, Named};
use nvconform_ops::{Class, Entropy, Generator, Kernel, Query};
use nvconform_ptx::{Emulator, Program, Run};
use std::collections::BTreeSet;

fn runnable(query: &Query) -> BTreeSet<Kernel> {
    let runs = |kernel: &Kernel| kernel.class() == Class::Valid && kernel.around() != nvconform_ops::Around::Bare;
    query.plan(1).into_iter().filter(runs).map(|kernel| kernel.reference_key()).collect()
}

#[test]
fn references_run_cleanly_and_change_memory() {
    let (mut emulator, mut run, mut initial) = (Emulator::default(), Run::default(), Vec::new());
    let mut rng = fastrand::Rng::with_seed(1);
    for query in Query::everything() {
        let (mut sets, mut changing) = (0, 0);
        for kernel in runnable(&query) {
            let program = kernel.program();
            let text = program.reference(kernel.target(), kernel.version());
            let reference = Program::parse(&text).unwrap_or_else(|error| panic!("{kernel}: {error}\n{text}"));
            let generator = kernel.generator(program.interface);
            for _ in 0..kernel.data_sets() {
                let mut bytes = [0; Generator::ENTROPY_BYTES];
                rng.fill(&mut bytes);
                let made = generator.record(Entropy::Bytes(&bytes));
                let data = made.data();
                assert_eq!(made.launch.validate(), Ok(()), "{kernel}\n{data:?}\n{:?}", made.launch.maps);
                let too_new = made.launch.maps.iter().any(|(map, _)| map.needs_blackwell());
                assert!(!too_new || kernel.target().chip() >= 100, "{kernel} has a map that Hopper lacks\n{data:?}");
                made.launch.write_initial(&mut initial);
                emulator.run(&reference, &made.launch, &initial, &mut run);
                assert_eq!(run.ending, None, "{kernel}\n{data:?}\n{text}");
                (sets, changing) = (sets + 1, changing + usize::from(run.memory != initial));

                let again = generator.record(Entropy::Stored(&data));
                assert!(again.error.is_none(), "{kernel}: {:?}", again.error);
                assert_eq!(again.launch, made.launch, "{kernel}: stored data makes another launch");
            }
        }
        let family = query.family().name();
        println!("{family}: {} kernels, {changing} of {sets} data sets change memory", query.plan(1).len());
        assert!(sets > 0 && (family == "tma.prefetch" || 10 * changing >= 6 * sets), "{family}: {changing} of {sets}");
    }
}

/// A GPU run can settle an assumption only if the families have a case on which its rival gives other bytes.
#[test]
fn the_families_tell_each_assumption_from_its_rival() {
    let (emulator, mut told_apart) = (&mut Emulator::default(), Assumptions::default());
    for kernel in Query::everything().iter().flat_map(runnable) {
        let program = kernel.program();
        let reference = Program::parse(&program.reference(kernel.target(), kernel.version())).unwrap();
        let generator = kernel.generator(program.interface);
        for bytes in (Sampling { seed: 2, scale: 1 }).entropy(&kernel).take(kernel.data_sets()) {
            told_apart.extend(tells_apart(emulator, &reference, &generator.launch(Entropy::Bytes(&bytes))));
        }
    }
    let open: Vec<_> = Assumption::ALL.iter().filter(|&&own| told_apart.iter().all(|told| told != own)).collect();
    // None of these four is on Hopper. docs/hardware.md lists them, and says why no case shows them.
    assert_eq!(
        open,
        [&Assumption::WideWalk, &Assumption::WideStop, &Assumption::PaddedLoad, &Assumption::TmemPlacement]
    );
}
