//! Choosing four bytes out of eight (PTX ISA, `prmt`). The bytes of `a` are 0 to 3, and those of `b` are 4 to 7.

/// A fixed pattern of bytes, which the low two bits of the selector vary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PermuteMode {
    /// `.f4e`
    ForwardExtract,
    /// `.b4e`
    BackwardExtract,
    /// `.rc8`
    ReplicateByte,
    /// `.ecl`
    EdgeClampLeft,
    /// `.ecr`
    EdgeClampRight,
    /// `.rc16`
    ReplicateHalf,
}

/// The generic form. Each of the low four nibbles of `selector` names a byte in its low three bits, and with its
/// top bit asks for eight copies of that byte's sign instead.
#[inline(always)]
pub fn prmt(a: u32, b: u32, selector: u32) -> u32 {
    prmt_byte(a, b, selector)
        | prmt_byte(a, b, selector >> 4) << 8
        | prmt_byte(a, b, selector >> 8) << 16
        | prmt_byte(a, b, selector >> 12) << 24
}

/// The byte that the low nibble of `selector` asks for. It keeps to 32 bits, of which a vector holds twice as many.
#[inline(always)]
fn prmt_byte(a: u32, b: u32, selector: u32) -> u32 {
    let word = if selector & 4 == 0 { a } else { b };
    let byte = word >> (8 * (selector & 3)) & 0xFF;
    if selector & 8 == 0 { byte } else { (byte >> 7) * 0xFF }
}

/// The forms with a mode, each of which stands for four selectors of the generic form.
#[inline]
pub fn prmt_mode(mode: PermuteMode, a: u32, b: u32, selector: u32) -> u32 {
    let generic = match mode {
        PermuteMode::ForwardExtract => [0x3210, 0x4321, 0x5432, 0x6543],
        PermuteMode::BackwardExtract => [0x5670, 0x6701, 0x7012, 0x0123],
        PermuteMode::ReplicateByte => [0x0000, 0x1111, 0x2222, 0x3333],
        PermuteMode::EdgeClampLeft => [0x3210, 0x3211, 0x3222, 0x3333],
        PermuteMode::EdgeClampRight => [0x0000, 0x1110, 0x2210, 0x3210],
        PermuteMode::ReplicateHalf => [0x1010, 0x3232, 0x1010, 0x3232],
    };
    prmt(a, b, generic[selector as usize % 4])
}
