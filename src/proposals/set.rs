//! Sets of superpixels, a bit for each.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LeafSet(Box<[u64]>);

impl LeafSet {
    /// A set of some `leaves` of the `count` that there are.
    pub fn of(count: usize, leaves: impl IntoIterator<Item = usize>) -> Self {
        let mut words = vec![0; count.div_ceil(64)];
        leaves.into_iter().for_each(|leaf| words[leaf / 64] |= 1 << (leaf % 64));
        Self(words.into())
    }

    /// A number past the last leaf is in no set.
    #[inline(always)]
    pub fn contains(&self, leaf: usize) -> bool {
        self.0.get(leaf / 64).is_some_and(|word| word >> (leaf % 64) & 1 == 1)
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a | b).collect())
    }

    /// The members, in rising order.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (mut next, mut word) = (0, 0u64);
        std::iter::from_fn(move || {
            while word == 0 {
                word = *self.0.get(next)?;
                next += 1;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some((next - 1) * 64 + bit)
        })
    }
}

/// The area of every subset of each eight leaves, so that an intersection is measured a byte at a time.
pub(crate) struct AreaTable(Vec<[[u32; 256]; 8]>);

impl AreaTable {
    pub fn new(areas: &[u32]) -> Self {
        let mut tables = vec![[[0; 256]; 8]; areas.len().div_ceil(64)];
        for (table, areas) in tables.as_flattened_mut().iter_mut().zip(areas.chunks(8)) {
            for subset in 1..1usize << areas.len() {
                table[subset] = table[subset & (subset - 1)] + areas[subset.trailing_zeros() as usize];
            }
        }
        Self(tables)
    }

    pub fn shared(&self, a: &LeafSet, b: &LeafSet) -> u32 {
        let words = a.0.iter().zip(&b.0).map(|(a, b)| a & b).zip(&self.0).filter(|(word, _)| *word != 0);
        let area = |(word, tables): (u64, &[[u32; 256]; 8])| {
            word.to_le_bytes().iter().zip(tables).map(|(&byte, table)| table[usize::from(byte)]).sum::<u32>()
        };
        words.map(area).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_span_words_and_measure_what_they_share() {
        let (a, b) = (LeafSet::of(131, [0, 7, 63, 64, 130]), LeafSet::of(131, [7, 8, 64, 130]));
        assert_eq!(a.union(&b).iter().collect::<Vec<_>>(), [0, 7, 8, 63, 64, 130]);
        assert!(a.contains(63) && !a.contains(62) && !a.contains(usize::from(u16::MAX)));
        let areas: Vec<u32> = (1000..1131).collect();
        assert_eq!(AreaTable::new(&areas).shared(&a, &b), 1007 + 1064 + 1130);
    }
}
