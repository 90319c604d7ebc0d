//! Readers that pack other formats as they stream.
