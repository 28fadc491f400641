//! Recordings store seeds and not bytes, so what a seed generates is part of their format.

use nvconform_isa::{Element, Fill, Pattern};

#[test]
fn fills_never_change() {
    let word = |pattern, element| {
        let mut bytes = [0; 8];
        Fill { pattern, element, seed: 7 }.write(24, &mut bytes);
        u64::from_le_bytes(bytes)
    };
    let fills = [
        (Pattern::Counting, Element::U32),
        (Pattern::Random, Element::U8),
        (Pattern::Small, Element::U16),
        (Pattern::Edges, Element::F16),
        (Pattern::Edges, Element::F32),
        (Pattern::Edges, Element::F64),
    ];
    assert_eq!(
        fills.map(|(pattern, element)| format!("{:016x}", word(pattern, element))),
        [
            "0000000e0000000d",
            "7e6cfc5c1f14c2bd",
            "0004000400040005",
            "7bffbc000001c2bd",
            "3f8000001f14c2bd",
            "7e6cfc5c1f14c2bd"
        ]
    );
}

#[test]
fn edge_fills_hold_every_special_float() {
    let mut bytes = [0; 4096];
    Fill { pattern: Pattern::Edges, element: Element::F32, seed: 1 }.write(0, &mut bytes);
    let values: Vec<_> = bytes.as_chunks().0.iter().map(|word| f32::from_le_bytes(*word)).collect();
    for special in [0.0, -0.0, 1.0, -1.0, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NEG_INFINITY] {
        assert!(values.iter().any(|value| value.to_bits() == special.to_bits()), "{special}");
    }
    assert!(values.iter().any(|value| value.is_nan()) && values.iter().any(|value| value.is_subnormal()));
}
