//! Numbers the distinct cells of a table's columns, so that each spelling is interpreted once.

use std::collections::HashMap;

use rayon::prelude::*;

/// One distinct key of a column.
pub struct Distinct {
    /// Where it first stands among all the keys.
    pub first: usize,
    pub count: usize,
}

/// `keys` holds one column of `length` cells after another. Returns each cell's place among its
/// column's distinct keys, and those keys for each column.
pub fn number_cells(keys: &[u64], length: usize) -> (Vec<u32>, Vec<Vec<Distinct>>) {
    let (mut codes, length) = (vec![0; keys.len()], length.max(1));
    let columns = keys.par_chunks(length).zip(codes.par_chunks_mut(length)).enumerate();
    let distinct = columns.map(|(column, (keys, codes))| {
        let (mut found, mut places) = (Vec::new(), HashMap::new());
        // Genotypes have a handful of spellings, and so nearly never reach the map.
        let mut recent = [None; 1024];
        for ((&key, code), first) in keys.iter().zip(codes).zip(column * length..) {
            let slot = &mut recent[key as usize % 1024];
            *code = match *slot {
                Some((known, code)) if known == key => code,
                _ => {
                    let code = *places.entry(key).or_insert_with(|| {
                        found.push(Distinct { first, count: 0 });
                        found.len() as u32 - 1
                    });
                    *slot = Some((key, code));
                    code
                }
            };
            found[*code as usize].count += 1;
        }
        found
    });
    let distinct = distinct.collect();
    (codes, distinct)
}
