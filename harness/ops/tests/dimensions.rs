//! Ids, queries, the plan and shrinking, over all families.

use arbitrary::Unstructured;
use nvconform_ops::{Class, Kernel, Query};
use std::collections::BTreeSet;

fn random_kernels(count: usize) -> impl Iterator<Item = Kernel> {
    let (mut rng, queries) = (fastrand::Rng::with_seed(0), Query::everything());
    (0..count).filter_map(move |i| {
        queries[i % queries.len()]
            .arbitrary(&mut Unstructured::new(&[0; Query::ORIGINAL_BYTES + Query::ADDITION_BYTES].map(|_| rng.u8(..))))
    })
}

#[test]
fn an_id_reads_back_and_any_part_of_it_selects_its_kernel() {
    for kernel in random_kernels(1500) {
        assert_eq!(kernel.to_string().parse::<Kernel>().unwrap(), kernel);
        for (axis, value) in kernel.dimensions() {
            assert!(
                Query::parse(&format!("{}:{axis}={value}", kernel.family().name())).unwrap()[0].matches(&kernel),
                "{axis} of {kernel}"
            );
        }
    }
}

#[test]
fn a_whole_id_selects_only_its_kernel() {
    for kernel in random_kernels(100) {
        assert_eq!(Query::parse(&kernel.to_string()).unwrap()[0].plan(0), [kernel]);
    }
}

#[test]
fn the_plan_has_each_added_value_with_each_option_on_each_route() {
    let plan = Query::parse("tma.prefetch").unwrap()[0].plan(0);
    for value in
        ["map=param", "map=constant", "map=param-space", "map=constant-space", "function=device", "ptx=default"]
    {
        let options: &[_] =
            if value == "ptx=default" { &["what=tensor"] } else { &["predicate=none", "predicate=loaded"] };
        for (option, route) in
            options.iter().flat_map(|option| ["mlir", "inline", "intrinsic"].map(|route| (option, route)))
        {
            let query = &Query::parse(&format!("tma.prefetch:{value},{option},route={route}")).unwrap()[0];
            assert!(plan.iter().any(|kernel| kernel.runs() && query.matches(kernel)), "{value},{option} on {route}");
        }
    }
}

#[test]
fn a_prefix_selects_whole_dotted_parts() {
    let names = |text| Query::parse(text).unwrap().iter().map(|query| query.family().name()).collect::<Vec<_>>();
    assert_eq!(names("tma.store"), ["tma.store"]);
    assert_eq!(names("tcgen05"), ["tcgen05.ld", "tcgen05.st", "tcgen05.ld-red", "tcgen05.alloc"]);
    assert_eq!(names("tma:op=inc"), ["tma.reduce", "tma.reduce-override", "tma.bulk"]);
}

#[test]
fn every_shrinking_step_is_simpler() {
    for kernel in random_kernels(400) {
        assert!(
            [kernel.resets(), kernel.smaller(), kernel.parts()]
                .concat()
                .iter()
                .all(|step| step.complexity() < kernel.complexity()),
            "{kernel}"
        );
    }
}

#[test]
fn the_plan_has_every_pair_that_a_random_kernel_has() {
    let pairs = |kernel: &Kernel| {
        let dimensions: Vec<_> =
            kernel.dimensions().into_iter().filter(|(axis, _)| !["flaw", "ptx"].contains(axis)).collect();
        let family = kernel.family().name();
        (0..dimensions.len())
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .map(|(i, j)| format!("{family} {:?} {:?}", dimensions[i], dimensions[j]))
            .collect::<Vec<_>>()
    };
    let planned: BTreeSet<_> =
        Query::everything().iter().flat_map(|query| query.plan(3)).flat_map(|kernel| pairs(&kernel)).collect();
    let missing: BTreeSet<_> = random_kernels(6000)
        .filter(|kernel| kernel.class() == Class::Valid)
        .flat_map(|kernel| pairs(&kernel))
        .filter(|pair| !planned.contains(pair))
        .collect();
    assert_eq!(missing, BTreeSet::new());
}

#[test]
fn a_pipeline_shares_a_cause_through_the_step_that_has_it() {
    let kernel = |id: &str| id.parse::<Kernel>().unwrap();
    let (start, minimal) = (kernel("tma.pipeline:output=max,rank=2,load=yes"), kernel("tma.reduce:op=max"));
    assert!(start.shares_cause(&minimal, &kernel("tma.pipeline:output=max,rank=3,edit=yes")));
    assert!(!start.shares_cause(&minimal, &kernel("tma.pipeline:output=xor,rank=2,load=yes")));
}
