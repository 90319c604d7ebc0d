//! Products of variants with each other.
