//! Checked executions on one core.

use crate::{Setting, passing, timed, valid_kernels};
use anyhow::{Context, Result};
use nvconform_campaign::{Checker, Judged, Reference, Sampling};
use nvconform_isa::{Element, Geometry, Launch};
use nvconform_ops::{Entropy, Generator, Kernel};
use nvconform_ptx::Program;
use nvconform_toolchain::Limits;

struct Ready {
    reference: Reference,
    compiled: Program,
    generator: Generator,
    kernel: Kernel,
}

impl Ready {
    fn new(Judged { kernel, reference, ptx, .. }: Judged) -> Option<Ready> {
        let (reference, compiled) = (Reference::parse(reference.to_string()).ok()?, Program::parse(&ptx?).ok()?);
        Some(Ready { reference, compiled, generator: kernel.generator(kernel.program().interface), kernel })
    }

    /// Generates, emulates both sides and compares.
    fn check(&self, checker: &mut Checker, entropy: &[u8]) {
        let launch = self.generator.launch(Entropy::Bytes(entropy));
        checker.expect(&self.reference.program, &launch).expect("the reference finishes");
        checker.compare(&self.reference, &self.compiled, &launch).expect("the kernel passes");
    }
}

pub fn measure(setting: &Setting) -> Result<()> {
    let (lab, seed) = (setting.lab(Limits::default())?, setting.seed);
    let bench = lab.benches().next().context("there is no toolchain")?;
    let (sampling, checker) = (Sampling { seed, scale: 1 }, &mut Checker::default());
    let store = passing(bench, &["tma.store:rank=2".parse()?], seed)?.pop().and_then(Ready::new).context("no store")?;
    let small = |launch: Launch| {
        let map = &launch.maps[0].0;
        map.element == Element::U32 && matches!(map.geometry, Geometry::Tiled { box_dim: [8, 4, ..] })
    };
    let boxes =
        sampling.entropy(&store.kernel).filter(|entropy| small(store.generator.launch(Entropy::Bytes(entropy))));
    let boxes: Vec<_> = boxes.take(64).collect();
    let mix: Vec<_> = passing(bench, &valid_kernels(seed)[..1500], seed)?.into_iter().filter_map(Ready::new).collect();
    for scale in [1, 10] {
        let count = 10_000 * scale;
        let (_, seconds) =
            timed(|| Ok(boxes.iter().cycle().take(count).map(|entropy| store.check(checker, entropy)).count()))?;
        println!("{count} checked 2D stores of an 8 by 4 box of u32: {:.0}/s on one core", count as f64 / seconds);
        let own = |ready: &Ready| {
            sampling
                .entropy(&ready.kernel)
                .take(ready.kernel.data_sets())
                .map(|entropy| ready.check(checker, &entropy))
                .count()
        };
        let (count, seconds) = timed(|| Ok(mix[..mix.len() * scale / 10].iter().map(own).sum::<usize>()))?;
        println!("{count} checked executions of the default mix: {:.0}/s on one core", count as f64 / seconds);
    }
    Ok(())
}
