//! The target `parse`.

use crate::{
    Case, CaseFile, Known,
    hardware::{Bundle, Recording},
    results::Results,
};
use nvconform_ops::{Entropy, Kernel};
use nvconform_ptx::{Emulator, Program, Run};

/// Gives the bytes to every reader, and runs whatever parses as PTX. None of that may panic or hang.
pub fn parse(input: &[u8]) {
    // The checksum would stop every mutation, so the bytes also go in as a frame's contents.
    let framed = |what: &str| {
        [
            format!("nvconform {what} {}\n", 1 + input.len() % 2).into_bytes(),
            zstd::bulk::compress(input, -7).unwrap_or_default(),
        ]
        .concat()
    };
    _ = (
        Bundle::parse(input),
        Bundle::parse(&framed("bundle")),
        Recording::parse(input),
        Recording::parse(&framed("recording")),
    );
    let Ok(text) = str::from_utf8(input) else { return };
    _ = (Known::parse(text), crate::LaunchFile::parse(text, None), nvconform_ptx::Module::parse(text).forms());
    if let Ok(results) = Results::parse(text) {
        _ = crate::Diff::between(&results, &results);
        _ = crate::merge(vec![results], true);
    }
    if let Ok(file @ CaseFile { case: Case::Generated { .. }, .. }) = CaseFile::parse(text) {
        assert!(CaseFile::parse(&file.to_toml()).is_ok(), "a case that was read does not read back");
    }
    if let Ok(program) = Program::parse(text) {
        let kernel: Kernel = "tma.load:rank=2".parse().expect("the kernel exists");
        let (launch, mut initial) =
            (kernel.generator(kernel.program().interface).launch(Entropy::Bytes(&[])), Vec::new());
        launch.write_initial(&mut initial);
        Emulator::default().run(&program, &launch, &initial, &mut Run::default());
    }
}
