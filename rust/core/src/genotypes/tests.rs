use std::sync::Arc;

use rand::RngExt;

use super::testing::{EDGE_SIZES, random_counts, source_of};
use super::{Dosages, MISSING, PackedStore, Planes, VariantRef, View};
use crate::Job;
use crate::base::random::stream;
use crate::base::simd::at_each_level;

/// Choices that reach each way of picking, and end on each side of a word and of a line.
fn selections(samples: usize) -> Vec<Vec<u32>> {
    let (mut rng, all) = (stream(0, "selections", 0), 0..samples as u32);
    let mut selections = vec![
        all.clone().collect(),
        all.clone().step_by(130).collect(),
        all.clone().rev().chain([0, 0]).collect(),
        all.clone().filter(|sample| sample / 100 % 13 > 10).collect(),
    ];
    for share in [0.1, 0.5, 0.8, 0.99] {
        selections.push(all.clone().filter(|_| rng.random_bool(share)).collect());
    }
    for length in [0, 63, 64, 65, 511, 512, 513, 1024] {
        selections.extend([0, 1, 64].map(|first| all.clone().skip(first).take(length).collect()));
    }
    selections
}

#[test]
fn every_selection_decodes_to_its_counts() {
    for samples in EDGE_SIZES.into_iter().chain([512, 1024]) {
        let counts = random_counts(samples, 2, 0.1, 1);
        let source: Arc<dyn super::Store> = Arc::new(source_of(&counts));
        let stored = |row, flipped| VariantRef::Stored { source: 0, row, flipped };
        let variants = [stored(1, false), VariantRef::Absent, stored(0, true), stored(0, false)];
        let flipped = counts[0].iter().map(|&count| if count < 0 { count } else { 2 - count });
        let rows = [&counts[1], &vec![MISSING; samples], &flipped.collect(), &counts[0]];
        for chosen in selections(samples) {
            let picked = rows.map(|row| chosen.iter().map(|&sample| row[sample as usize]));
            let expected: Vec<i8> = picked.into_iter().flatten().collect();
            let view = View::new(vec![source.clone()], chosen.clone(), variants.to_vec()).unwrap();
            at_each_level(|| check(&view, &expected));
        }
    }
}

fn check(view: &View, expected: &[i8]) {
    let (job, samples) = (Job::default(), view.samples());
    assert_eq!(view.to_counts(&job).unwrap(), expected);
    let rows = view.to_bed_rows(&job).unwrap();
    let again = View::whole(PackedStore::from_rows(rows, samples, view.variants()).unwrap());
    assert_eq!(again.to_counts(&job).unwrap(), expected);

    let mut dosages = Dosages::default();
    view.decode_dosages(0..view.variants(), &mut dosages).unwrap();
    for (variant, counts) in expected.chunks(samples.max(1)).enumerate() {
        let (bytes, padding) = dosages.variant(variant).split_at(samples);
        assert!(bytes.iter().zip(counts).all(|(&b, &c)| b == [0, 127, 254, 255][c as usize & 3]));
        assert!(padding.iter().all(|&byte| byte == 0));
    }

    // Kernels rely on zeros past the last sample, whatever the buffer held before.
    let mut planes = Planes::default();
    view.decode(0..view.variants(), &mut planes).unwrap();
    planes.data.iter_mut().for_each(|line| line.0 = [u64::MAX; 8]);
    view.decode(0..view.variants(), &mut planes).unwrap();
    for variant in 0..view.variants() {
        let calls = planes.variant(variant);
        assert!((samples..512 * planes.lines()).all(|sample| calls.count(sample) == 0));
        assert!((0..samples).all(|s| calls.count(s) == expected[variant * samples + s]));
    }
}
