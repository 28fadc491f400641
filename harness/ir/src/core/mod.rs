pub(crate) mod float;
pub(crate) mod scalar;
