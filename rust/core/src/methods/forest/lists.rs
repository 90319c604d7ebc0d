//! The samples of the nodes that are still open, as a tree is grown or walked depth first.
//!
//! They lie on two stacks. A split leaves the left samples where they are and puts the right ones
//! on top of the other stack, so nothing is copied back, and whole vectors may be stored past a
//! list's end. That holds as long as the right child is finished before the left.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{mask64x8, prelude::*, u64x8};

use super::bootstrap::Entry;
use super::tiles::Row;

const VECTOR: usize = 8;

#[derive(Clone, Copy)]
pub struct List {
    start: u32,
    end: u32,
    /// The top of the other stack.
    free: u32,
}

impl List {
    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }
}

#[derive(Default)]
pub struct Lists {
    stacks: Vec<Entry>,
}

impl Lists {
    #[inline(always)]
    pub fn start(&mut self, root: &[Entry]) -> List {
        let height = root.len() + VECTOR;
        if self.stacks.len() < 2 * height {
            self.stacks.resize(2 * height, Entry::default());
        }
        self.stacks[..root.len()].copy_from_slice(root);
        List { start: 0, end: root.len() as u32, free: height as u32 }
    }

    #[inline(always)]
    pub fn entries(&self, list: List) -> &[Entry] {
        &self.stacks[list.start as usize..list.end as usize]
    }

    /// The left and the right list. A count goes right if it shares a bit with `right_bits`.
    #[inline(always)]
    pub fn split<'a, S: Simd>(
        &mut self,
        simd: S,
        list: List,
        (slot, right_bits): (u8, u8),
        row_of: impl Fn(u32) -> &'a Row,
    ) -> (List, List) {
        let (byte, bits) = (usize::from(slot / 4), right_bits << (2 * (slot % 4)));
        let (stacks, end) = (&mut self.stacks[..], list.end as usize);
        let (mut left, mut right, mut next) =
            (list.start as usize, list.free as usize, list.start as usize);
        while next < end {
            let run = (end - next).min(64);
            let mut goes_right = 0u64;
            for entry in stacks[next..next + run].iter().rev() {
                goes_right = 2 * goes_right + u64::from(row_of(entry.sample).0[byte] & bits != 0);
            }
            let (mut goes_left, stop) = (!goes_right & u64::MAX >> (64 - run), next + run);
            while next < stop {
                let entries = u64x8::from_slice(simd, cast_slice(&stacks[next..next + VECTOR]));
                for (top, sides) in [(&mut left, &mut goes_left), (&mut right, &mut goes_right)] {
                    let chosen = entries.compress(mask64x8::from_bitmask(simd, *sides & 0xff));
                    chosen.store_slice(cast_slice_mut(&mut stacks[*top..*top + VECTOR]));
                    *top += (*sides as u8).count_ones() as usize;
                    *sides >>= VECTOR;
                }
                next += VECTOR;
            }
        }
        let (left, right) = (left as u32, right as u32);
        (List { end: left, ..list }, List { start: list.free, end: right, free: left })
    }
}
