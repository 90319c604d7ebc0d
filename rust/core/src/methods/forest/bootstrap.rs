//! The bootstrap: whole groups, drawn within each class.

use bytemuck::{Pod, Zeroable};
use rand::Rng;

use super::People;
use crate::base::random::Stream;

/// The most that one entry weighs, so that narrow counters can take 63 entries.
pub const MAX_WEIGHT: u32 = 4;

/// A sample in the bag. One drawn more than `MAX_WEIGHT` times has several entries.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Entry {
    pub sample: u32,
    pub weight: u16,
    /// The weight times the sample's level.
    pub total: u16,
}

impl Entry {
    #[inline(always)]
    pub fn new(sample: usize, weight: u32, level: u8) -> Self {
        // Made as one word, so that it is stored as one.
        let weights = u64::from(weight) * (1 | u64::from(level) << 16);
        bytemuck::cast(sample as u64 | weights << 32)
    }
}

#[derive(Default)]
pub struct Bag {
    pub entries: Vec<Entry>,
    pub left_out: Vec<Entry>,
    draws: Vec<u32>,
}

impl Bag {
    #[inline(always)]
    pub fn fill(&mut self, levels: &[u8], weight_of: impl Fn(usize) -> u32) {
        self.entries.resize(levels.len(), Entry::default());
        self.left_out.resize(levels.len(), Entry::default());
        let (entries, left_out) = (&mut self.entries[..], &mut self.left_out[..]);
        let (mut inside, mut outside, mut surplus) = (0, 0, Vec::new());
        for (sample, &level) in levels.iter().enumerate() {
            let mut weight = weight_of(sample);
            while weight > MAX_WEIGHT {
                surplus.push(Entry::new(sample, MAX_WEIGHT, level));
                weight -= MAX_WEIGHT;
            }
            // Both lists are written and one is advanced: a branch here would be a coin toss.
            entries[inside] = Entry::new(sample, weight, level);
            left_out[outside] = entries[inside];
            inside += usize::from(weight > 0);
            outside += usize::from(weight == 0);
        }
        self.entries.truncate(inside);
        self.entries.append(&mut surplus);
        self.left_out.truncate(outside);
    }
}

pub struct Bootstrap<'a> {
    levels: &'a [u8],
    /// Each sample's group, renumbered so that the groups of one pool are consecutive.
    unit_of: Vec<u32>,
    /// The groups of each class, and those of both: how many there are, and how many to draw.
    pools: [(usize, usize); 3],
}

impl<'a> Bootstrap<'a> {
    pub fn new(people: People<'a>, balanced: bool) -> Self {
        let groups = people.groups;
        let mut classes = vec![0usize; groups.len()];
        for (&group, &class) in groups.iter().zip(people.classes) {
            classes[group as usize] |= 1 << usize::from(class);
        }
        let sizes = [1, 2, 3].map(|pool| classes.iter().filter(|&&held| held == pool).count());
        let mut next = [0, 0, sizes[0], sizes[0] + sizes[1]];
        let renumber = |&pool: &usize| {
            next[pool] += 1;
            next[pool] as u32 - 1
        };
        let units: Vec<u32> = classes.iter().map(renumber).collect();
        let mut pools = sizes.map(|size| (size, size));
        if balanced {
            // Mixed groups give of both classes, so they let more of the larger class in.
            let most = (sizes[0].min(sizes[1]) + sizes[2]).max(1);
            pools.iter_mut().for_each(|(size, draws)| *draws = most.min(*size));
        }
        Self {
            levels: people.levels,
            unit_of: groups.iter().map(|&group| units[group as usize]).collect(),
            pools,
        }
    }

    pub fn draw(&self, rng: &mut Stream, bag: &mut Bag) {
        let mut times = std::mem::take(&mut bag.draws);
        times.clear();
        for (size, draws) in self.pools {
            let first = times.len();
            times.resize(first + size, 0);
            let pool = &mut times[first..];
            let mut local = rng.clone();
            for _ in 0..draws / 2 {
                let bits = &mut local.next_u64();
                pool[below(bits, size)] += 1;
                pool[below(bits, size)] += 1;
            }
            *rng = local;
            if draws % 2 == 1 {
                pool[below(&mut rng.next_u64(), size)] += 1;
            }
        }
        bag.fill(self.levels, |sample| times[self.unit_of[sample] as usize]);
        bag.draws = times;
    }
}

/// Takes a number below `bound` off the top of some random bits, and leaves the rest in them.
#[inline(always)]
pub fn below(bits: &mut u64, bound: usize) -> usize {
    let product = u128::from(*bits) * bound as u128;
    *bits = product as u64;
    (product >> 64) as usize
}
