//! Compression and decompression of structured sparse vectors.

use crate::samples;
use nvconform_numerics::integer::{Computed, sparse::*};

const MAX: u32 = 0;
const MAX_ABS: u32 = 1;
const MIN: u32 = 2;
const MIN_ABS: u32 = 3;

fn two_of_four(element_bits: u32, index_bits: u32, groups: u32) -> Shape {
    Shape { element_bits, index_bits, kept: 2, group_size: 4, groups }
}

#[test]
fn a_round_trip_zeroes_the_two_bytes_of_each_group_that_are_least_preferred() {
    for (dense, descriptor) in samples::<u32, 6>().zip((0..8).cycle()) {
        let preference = |byte: u8| {
            let value = if descriptor < 4 { i32::from(byte) } else { i32::from(byte as i8) };
            [value, value.abs(), -value, -value.abs()][descriptor as usize % 4]
        };
        let mut tied = false;
        let expected = dense.map(|word| {
            let bytes = word.to_le_bytes();
            let mut sorted = bytes.map(preference);
            sorted.sort_unstable();
            tied |= sorted[1] == sorted[2];
            let beats = |j: usize, i: usize| (preference(bytes[j]), i) > (preference(bytes[i]), j);
            let is_kept = |i: usize| (0..4).filter(|&j| beats(j, i)).count() < 2;
            u32::from_le_bytes(std::array::from_fn(|i| if is_kept(i) { bytes[i] } else { 0 }))
        });
        for shape in [two_of_four(8, 2, 6), two_of_four(8, 4, 6)] {
            let Computed { value, unspecified } = spcompress(shape, &dense, descriptor).unwrap();
            assert_eq!(unspecified, tied);
            let restored = spdecompress(shape, &value.metadata, &value.elements);
            assert_eq!(restored, Computed { value: expected.to_vec(), unspecified: false });
        }
    }
}

#[test]
fn floats_are_ordered_by_value_with_nan_first_and_minus_zero_below_zero() {
    // The metadata has the lower of the two indices in its lower digit.
    for (what, bits, code, dense, operation, metadata) in [
        ("f16 1, -3, 2, 0.5", 16, 0, [0xC200_3C00, 0x3800_4000], MAX, 0x20),
        ("f16 1, -3, 2, 0.5", 16, 0, [0xC200_3C00, 0x3800_4000], MAX_ABS, 0x21),
        ("f16 1, -3, 2, 0.5", 16, 0, [0xC200_3C00, 0x3800_4000], MIN, 0x31),
        ("f16 1, -3, 2, 0.5", 16, 0, [0xC200_3C00, 0x3800_4000], MIN_ABS, 0x30),
        ("f16 -0, 0, -1, 1", 16, 0, [0x0000_8000, 0x3C00_BC00], MAX, 0x31),
        ("f16 infinity, NaN, 1, 2", 16, 0, [0x7C01_7C00, 0x4000_3C00], MIN, 0x21),
        ("bf16 infinity, large, NaN, 2", 16, 1, [0x7C01_7F80, 0x4000_7F81], MIN, 0x32),
        ("e5m2 1, 2, infinity, NaN", 8, 2, [0x7D7C_403C, 0], MIN, 0x30),
        ("e4m3 -NaN, 448, 2, 1", 8, 3, [0x3840_7EFF, 0], MIN_ABS, 0x30),
        ("e3m2 28, -28, 1, -1", 8, 4, [0x2C0C_3F1F, 0], MIN, 0x31),
        ("e2m3 7.5, -7.5, 1, -1", 8, 5, [0x2808_3F1F, 0], MAX, 0x20),
    ] {
        let result = spcompress(two_of_four(bits, 4, 1), &dense, code << 2 | operation).unwrap();
        assert_eq!((result.value.metadata, result.unspecified), (vec![metadata], false), "{what}, {operation}");
    }
}

#[test]
fn a_descriptor_must_name_a_type_of_the_element_size() {
    for (bits, descriptor) in [(16, 2 << 2), (8, 6 << 2), (8, 1 << 5)] {
        assert_eq!(spcompress(two_of_four(bits, 2, 1), &[0, 0], descriptor), None);
    }
}

#[test]
fn an_index_beyond_its_group_is_unspecified() {
    let shape = Shape { element_bits: 16, index_bits: 2, kept: 1, group_size: 2, groups: 2 };
    let decompress = |metadata| spdecompress(shape, &[metadata], &[0xBBBB_AAAA]);
    assert_eq!(decompress(0b00_01), Computed { value: vec![0xAAAA_0000, 0xBBBB], unspecified: false });
    assert_eq!(decompress(0b00_10), Computed { value: vec![0, 0xBBBB], unspecified: true });
}
