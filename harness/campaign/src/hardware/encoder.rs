//! Our tensor-map rules against the driver's encoder, on maps at both sides of every limit.

use crate::{
    Campaign, Case, Kind, Signature, Verdict,
    campaign::Entry,
    ledger::CaseId,
    results::{Evidence, Finding},
    tally::Place,
};
use anyhow::{Result, ensure};
use nvconform_device::Executor;
use nvconform_isa::{Element, Geometry, Interleave, Named, Stage, Swizzle, Target, TensorMap};

pub(super) const WRONGLY_REFUSED: &str = "the driver refuses a map that our rules allow";

/// Valid maps, each with one field moved to a limit or just past it. Addresses are offsets into an allocation.
pub fn probe_maps(chip: u16) -> Vec<TensorMap> {
    let tiled = |element| TensorMap::tiled(element, &[128, 8, 4, 2, 2][..3], &[16, 2, 2]);
    let im2col = |rank| TensorMap {
        geometry: Geometry::Im2col { lower: [0; 3], upper: [0; 3], channels: 8, pixels: 4 },
        ..TensorMap::tiled(Element::U32, &[32, 40, 40, 40, 2][..rank], &[])
    };
    let mut maps = Vec::new();
    for base in [tiled(Element::U8), tiled(Element::F32), tiled(Element::F64), im2col(3), im2col(4), im2col(5)] {
        let mut vary = |change: &dyn Fn(&mut TensorMap)| {
            let mut map = base;
            change(&mut map);
            maps.push(map);
        };
        (0..=6).filter(|&rank| rank <= base.rank || rank == 6).for_each(|rank| vary(&|map| map.rank = rank));
        [0, 8, 16, 32].into_iter().for_each(|address| vary(&|map| map.address = address));
        for i in 0..base.rank {
            [0, 1, 1 << 31, 1 << 32, (1 << 32) + 1].into_iter().for_each(|dim| vary(&|map| map.dim[i] = dim));
            [0, 1, 8, 9].into_iter().for_each(|step| vary(&|map| map.element_stride[i] = step));
            for size in [0, 1, 2, 4, 15, 16, 17, 256, 257] {
                vary(&|map| match &mut map.geometry {
                    Geometry::Tiled { box_dim } => box_dim[i] = size,
                    Geometry::Im2col { channels, .. } | Geometry::Wide { channels, .. } => *channels = size,
                });
            }
        }
        for i in 0..base.rank - 1 {
            [0, 8, 16, 24, 32, (1 << 40) - 16, 1 << 40]
                .into_iter()
                .for_each(|stride| vary(&|map| map.stride[i] = stride));
        }
        let on_chip = |newer: bool| chip >= 100 || !newer;
        for &element in Element::ALL.iter().filter(|element| on_chip(element.bits() < 8)) {
            [false, true]
                .into_iter()
                .for_each(|nan_fill| vary(&|map| (map.element, map.nan_fill) = (element, nan_fill)));
        }
        for &swizzle in Swizzle::ALL.iter().filter(|&&swizzle| on_chip(swizzle > Swizzle::B128)) {
            Interleave::ALL
                .iter()
                .for_each(|&interleave| vary(&|map| (map.swizzle, map.interleave) = (swizzle, interleave)));
        }
        if let Geometry::Im2col { channels, .. } = base.geometry {
            let limit = [1 << 15, 1 << 7, 1 << 4][base.rank - 3];
            let shaped = |lower, upper, pixels| Geometry::Im2col {
                lower: [lower, 0, 0],
                upper: [upper, 0, 0],
                channels,
                pixels,
            };
            let corners = [(-limit, 0), (-limit - 1, 0), (0, limit - 1), (0, limit), (15, -16), (limit - 1, -limit)];
            corners.into_iter().for_each(|(lower, upper)| vary(&|map| map.geometry = shaped(lower, upper, 4)));
            [0, 1, 1024, 1025].into_iter().for_each(|pixels| vary(&|map| map.geometry = shaped(0, 0, pixels)));
        }
    }
    maps.dedup();
    maps
}

impl Campaign {
    pub(crate) fn check_encoder(&self, executor: &mut Executor) -> Result<()> {
        let gpu = executor.gpu().clone();
        if gpu.chip < 90 {
            return Ok(());
        }
        let maps = probe_maps(gpu.chip);
        let answers = executor.encodes(&maps)?;
        ensure!(
            answers.contains(&true) && answers.contains(&false),
            "the driver gives every tensor map the same answer"
        );
        self.tally().hear_of_gpu(&gpu, 0, [], []);
        for (map, encodes) in maps.iter().zip(answers) {
            let op = if matches!(map.geometry, Geometry::Tiled { .. }) {
                "cuTensorMapEncodeTiled"
            } else {
                "cuTensorMapEncodeIm2col"
            };
            let rule = match (map.validate(), encodes) {
                (Ok(()), false) => Some(WRONGLY_REFUSED.to_string()),
                (Err(rule), true) => Some(format!("the driver does not demand that {rule}")),
                _ => None,
            };
            let mut verdict = Verdict::Pass(gpu.stage());
            if let Some(rule) = rule {
                let message = format!("on {}, driver {}: {map:?}", gpu.name, gpu.driver);
                verdict = Verdict::fail(Kind::HardwareMismatch, Stage::Emulator, &rule, Stage::Hardware, &message);
                // Each map that is wrongly allowed has its own cause, so the fields that were moved tell them apart.
                let dimensions = if encodes {
                    String::new()
                } else {
                    format!("map={}", &blake3::hash(format!("{map:?}").as_bytes()).to_hex()[..6])
                };
                let signature =
                    Signature { kind: Kind::HardwareMismatch, stage: Stage::Emulator, op: op.into(), rule, dimensions };
                let evidence = Evidence { seen: Some(Stage::Hardware), message, ..Evidence::default() };
                self.add(Finding { count: 1, ..Finding::new(signature, "(driver)", Case::Map(*map), evidence) });
            }
            let entry = Entry { case: CaseId::of_map(map), sampling: 0, label: op, refusable: false };
            self.enter("(driver)", entry, &verdict);
            self.tally().record(
                Place { toolchain: "(driver)", family: "tensor maps", form: op, target: Target::plain(gpu.chip) },
                &verdict,
                String::new,
            );
        }
        Ok(())
    }
}
