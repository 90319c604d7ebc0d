//! Transposes of bits and of lanes.
