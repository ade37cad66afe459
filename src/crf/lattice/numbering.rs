//! A hash table that numbers vertex keys in the order of their first appearance.
//!
//! It does one probe for each corner of each point, which is most of the cost of building a lattice. Keys are
//! close to random already, and a sparse table of numbers alone makes nearly every first probe a hit.

pub struct Numbering {
    keys: Vec<u64>,
    /// Numbers, or [`EMPTY`]. The length is a power of two.
    slots: Vec<u32>,
    /// The table grows beyond one key in this many slots.
    sparsity: usize,
}

const EMPTY: u32 = u32::MAX;

impl Numbering {
    pub fn new(expected: usize, sparsity: usize) -> Self {
        let slots = vec![EMPTY; (expected.max(1) * sparsity).next_power_of_two()];
        Self { keys: Vec::with_capacity(expected), slots, sparsity }
    }

    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    pub fn into_keys(self) -> Vec<u64> {
        self.keys
    }

    /// The number of `key`, which is new if the key is.
    #[inline(always)]
    pub fn number(&mut self, key: u64) -> u32 {
        self.probe(key).unwrap_or_else(|slot| self.insert(key, slot))
    }

    /// Numbers each of `keys`, in a table that stays within 16 bits.
    #[inline(never)]
    pub fn number_all(&mut self, keys: &[u64], numbers: &mut [u16]) {
        let mut rest = keys.iter().zip(numbers);
        // The inner loop leaves the table alone, so that its addresses stay in registers.
        while let Some((key, number, slot)) = rest.find_map(|(&key, number)| match self.probe(key) {
            Ok(found) => {
                *number = found as u16;
                None
            }
            Err(slot) => Some((key, number, slot)),
        }) {
            *number = self.insert(key, slot) as u16;
        }
    }

    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<u32> {
        self.probe(key).ok()
    }

    /// The number of `key`, or else the slot where it belongs.
    #[inline(always)]
    fn probe(&self, key: u64) -> Result<u32, usize> {
        // Keys are linear in the coordinates, so unmixed they would collide in whole patterns.
        let mut slot = ((key ^ (key >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
        loop {
            slot &= self.slots.len() - 1;
            let number = self.slots[slot];
            match self.keys.get(number as usize) {
                Some(&found) if found == key => return Ok(number),
                Some(_) => slot += 1,
                None => return Err(slot),
            }
        }
    }

    #[inline]
    fn insert(&mut self, key: u64, slot: usize) -> u32 {
        let number = self.keys.len() as u32;
        self.slots[slot] = number;
        self.keys.push(key);
        if self.keys.len() * self.sparsity > self.slots.len() {
            self.grow();
        }
        number
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![EMPTY; self.slots.len() * 2];
        for (number, &key) in self.keys.iter().enumerate() {
            let slot = self.probe(key).expect_err("keys are distinct");
            self.slots[slot] = number as u32;
        }
    }
}
