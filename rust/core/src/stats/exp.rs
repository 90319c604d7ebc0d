//! The exponential function, a vector at a time.
