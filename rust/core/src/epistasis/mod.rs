//! The forward likelihood-ratio search, and exhaustive scans of pairs and triples.
