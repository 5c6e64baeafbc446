//! Puts the first bytes of one direction together from segments in any order.

use std::ops::Range;

use crate::capture::abi::REQUEST_BYTES;

const MAX_RANGES_AHEAD: usize = 64;

#[derive(Default)]
pub struct Reassembly {
    bytes: Vec<u8>,
    /// Ranges that arrived past a gap.
    ahead: Vec<Range<usize>>,
    /// How many bytes from the start have no gap.
    contiguous: usize,
}

impl Reassembly {
    pub fn add(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        let has_too_many_gaps = offset > self.contiguous && self.ahead.len() >= MAX_RANGES_AHEAD;
        if end > REQUEST_BYTES as usize || has_too_many_gaps {
            return;
        }
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
        self.ahead.push(offset..end);
        while let Some(index) = self.ahead.iter().position(|range| range.start <= self.contiguous) {
            self.contiguous = self.contiguous.max(self.ahead.swap_remove(index).end);
        }
    }

    pub fn get(&self) -> &[u8] {
        &self.bytes[..self.contiguous]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_may_repeat_and_overtake_each_other() {
        let mut assembly = Reassembly::default();
        assembly.add(6, b"ghi");
        assembly.add(0, b"abc");
        assembly.add(0, b"ab");
        assert_eq!(assembly.get(), b"abc");
        assembly.add(2, b"cdef");
        assert_eq!(assembly.get(), b"abcdefghi");
    }
}
