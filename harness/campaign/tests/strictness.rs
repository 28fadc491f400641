//! The emulator's own checks, on references with one line broken. Events would show these faults too, but a GPU is
//! only safe, and a finding only true, if the emulator sees them without a reference.

use nvconform_ops::{Entropy, Kernel};
use nvconform_ptx::{Emulator, Program, Run};

/// Why the kernel stops once `from` is replaced by `to`.
fn stop(kernel: &str, from: &str, to: &str) -> String {
    let kernel: Kernel = kernel.parse().unwrap();
    let program = kernel.program();
    let text = program.reference(kernel.target(), kernel.version());
    assert!(text.contains(from), "{from} is not in\n{text}");
    let broken = match Program::parse(&text.replace(from, to)) {
        Ok(broken) => broken,
        Err(error) => return error.to_string(),
    };
    let data = ["boxes", "box1"].map(|name| (name.to_string(), nvconform_ops::Setting::Number(4))).into();
    let (launch, mut initial, mut run) =
        (kernel.generator(program.interface).launch(Entropy::Stored(&data)), Vec::new(), Run::default());
    launch.write_initial(&mut initial);
    Emulator::default().run(&broken, &launch, &initial, &mut run);
    run.ending.map_or("it finishes".into(), |ending| ending.stop.to_string())
}

#[test]
fn each_broken_rule_is_reported() {
    let pipeline = "tma.pipeline:load=yes,compute=yes,buffers=2";
    for (kernel, from, to, expected) in [
        ("tma.store", "fence.proxy.async;", "", "no fence.proxy.async"),
        ("tma.store", "fence.proxy.async;", "fence.proxy.async.global;", "no fence.proxy.async"),
        ("tma.store", "fence.proxy.async;", "fence.proxy.async.shared::cta;", "it finishes"),
        ("tma.store:rank=2", "bar.sync 0;", "", "with no barrier"),
        ("tma.store", "fence.proxy.async;", "bar.sync 0; fence.proxy.async;", "it finishes"),
        ("tma.store", "fence.proxy.tensormap", "// ", "no fence.proxy.tensormap"),
        ("tma.store", "cp.async.bulk.wait_group 0;", "", "exits while a copy"),
        ("tma.store", "cp.async.bulk.commit_group;", "", "exits while a copy"),
        ("tma.store", "wait_group 0;", "wait_group.read 0;", "it finishes"),
        ("tma.store:around=neighbours", "wait_group 0;", "wait_group.read 0;", "races with a copy"),
        ("tma.store", "st.shared.v4", "// ", "unwritten shared memory"),
        ("tma.store", "fence.proxy.async;", "again: bra again;", "an endless loop"),
        (
            "tma.store",
            "fence.proxy.async;",
            "mov.b64 %wide, 0; again: add.s64 %wide, %wide, 1; bra again;",
            "step limit",
        ),
        ("tma.store", "bulk_group", "bulk_group.sideways", "unknown instruction"),
        ("tma.store", "bar.sync 0;", "bar.sync 0, 48;", "not whole warps"),
        ("tma.load", "mbarrier.arrive.expect_tx", "// ", "deadlock"),
        ("tma.load", "cp.async.bulk.tensor", "// ", "deadlock"),
        ("tma.load:around=twice", "mov.b32 tries, 0;", "bra end;", "races with a copy"),
        ("tma.load", "mbarrier.init", "// ", "not initialised"),
        ("tma.tensormap", "fence.proxy.tensormap::generic.release.gpu;", "", "no fence.proxy.tensormap"),
        (pipeline, "wait_group.read 1;", "wait_group.read 2;", "two copies in flight overlap"),
        ("tcgen05.ld", "tcgen05.wait::st.sync.aligned;", "", "no tcgen05.wait"),
        ("tcgen05.ld", "tcgen05.wait::ld.sync.aligned;", "", "freed with no tcgen05.wait"),
        ("tcgen05.ld", "tcgen05.st.sync", "// ", "unwritten tensor memory"),
        ("tcgen05.ld", "tcgen05.dealloc", "// ", "tensor-memory leak"),
        ("tcgen05.ld", "tcgen05.wait::ld", "setp.lt.u32 %more, %tid.x, 5; @%more tcgen05.wait::ld", "diverged warp"),
    ] {
        let reported = stop(kernel, from, to);
        assert!(reported.contains(expected), "{kernel} with `{to}` for `{from}`: {reported}");
    }
}

#[test]
fn a_wrong_byte_count_is_a_deadlock_either_way() {
    let kernel: Kernel = "tma.load".parse().unwrap();
    let text = kernel.program().reference(kernel.target(), kernel.version());
    let line = text.lines().find(|line| line.contains("expect_tx")).unwrap();
    for bytes in [8, 32] {
        let wrong = format!("{}, {bytes};", line.rsplit_once(", ").unwrap().0);
        assert!(stop("tma.load", line, &wrong).contains("deadlock"), "{bytes} for 16");
    }
}
